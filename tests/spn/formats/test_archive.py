"""The .npz form holds all that our JSON does, and refuses broken archives at once."""

import io
import random
import tracemalloc
import zipfile

import numpy as np
import pytest

import spn
from tests.spn.formats.samples import FIXTURE
from tests.spn.formats.test_fuzz import ROUNDS, check, mutations

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def path(tmp_path):
    spn.save(spn.load(FIXTURE), tmp_path / "model.npz")
    return tmp_path / "model.npz"


def entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, contents, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def as_entry(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def every_family():
    builder = spn.Builder([spn.Variable("é", ["a", 2.5]), *(spn.Variable(name, ()) for name in "bcdef")])
    leaves = [
        builder.categorical(0, [0.1, 0.9]),
        builder.gaussian(1, 1 / 3, 2),
        builder.histogram(2, [0, 1, 3], [0.5, 0.25]),
        builder.joint_gaussian([4, 3], [0, 1], [[1, 0.5], [0.5, 2]]),
        builder.spiked_gaussian(5, 1, 2, 0, 0.3),
    ]
    builder.product(leaves)
    return builder.build()


def blended():
    x = np.random.default_rng(0).normal(size=60)
    network = spn.learn(np.column_stack((x, np.rint(x**2 * 30), x > 0)))
    assert network.blend
    return network


@pytest.mark.parametrize("make", [every_family, blended])
def test_it_holds_what_json_holds(tmp_path, make):
    network = make()
    for suffix in "npz", "json":
        spn.save(network, tmp_path / f"model.{suffix}")
        spn.save(spn.load(tmp_path / f"model.{suffix}"), tmp_path / suffix, "json")
    assert (tmp_path / "npz").read_text() == (tmp_path / "json").read_text()


def test_numpy_may_pack_it_again_with_other_types(path):
    with np.load(path) as file:
        arrays = {name: file[name] for name in sorted(file)}
    np.savez_compressed(path, **arrays | {"children": arrays["children"].astype(">u2")})
    assert spn.load(path).circuit.child.tolist() == spn.load(FIXTURE).circuit.child.tolist()


def test_learn_writes_it_by_suffix(run, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n0,1\n1,0\n")
    assert run("learn", tmp_path / "t.csv", "-o", tmp_path / "m.npz").exit_code == 0
    assert zipfile.is_zipfile(tmp_path / "m.npz")
    assert run("info", tmp_path / "m.npz").exit_code == 0


HUGE = as_entry(np.zeros(1)).replace(b"(1,), }" + b" " * 11, b"(1" + b"0" * 11 + b",), }")


@pytest.mark.parametrize(
    ("name", "content", "method", "message"),
    [
        ("document", None, zipfile.ZIP_STORED, "not a network"),
        ("weights", None, zipfile.ZIP_STORED, "`weights` is missing"),
        ("weights", as_entry(np.array([{}, {}])), zipfile.ZIP_STORED, "one row of numbers"),
        ("weights", as_entry(np.ones((1, 2))), zipfile.ZIP_STORED, "one row of numbers"),
        ("children", as_entry(np.full(8, 0.5)), zipfile.ZIP_STORED, "only whole numbers"),
        ("weights", HUGE, zipfile.ZIP_STORED, "declares 100,000,000,000 numbers"),
        ("weights", bytes(2**25), zipfile.ZIP_DEFLATED, "past the limit"),
        ("weights", b"", zipfile.ZIP_BZIP2, "only stored and deflated"),
    ],
    ids=range(8),
)
def test_refusals_take_no_memory(path, name, content, method, message):
    contents = entries(path) | {f"{name}.npy": content}
    repack(path, {name: own for name, own in contents.items() if own is not None}, method)
    tracemalloc.start()
    with pytest.raises(spn.InputError, match=message):
        spn.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        content[rng.randrange(len(content))] = rng.choice([0, 1, 127, 255, rng.randrange(256), *b"(,'-9LOUS"])
    return bytes(content)


def test_fuzz(path):
    rng, contents = random.Random(0), entries(path)
    text = np.load(io.BytesIO(contents["document.npy"])).tobytes().decode()
    for mutated in mutations(text):
        repack(path, contents | {"document.npy": as_entry(np.frombuffer(mutated.encode(), np.uint8))})
        check(path)
    for _ in range(3 * ROUNDS):
        name = rng.choice([*contents])
        repack(path, contents | {name: damaged(contents[name], rng)})  # With a checksum that fits.
        check(path)
        repack(path, contents, rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]))
        path.write_bytes(damaged(path.read_bytes(), rng))
        check(path)
