"""Rules for the public tables, and a made survey. Each rule is written so that pandas can read it too."""

import numpy as np
import pandas as pd


def implies(premise, conclusion):
    return f"~({premise}) | ({conclusion})"


RETAILERS = [
    "`turnover` + `other.rev` == `total.rev`",
    "`total.rev` - `total.costs` == `profit`",
    "`staff` >= 0",
    "`staff.costs` >= 0",
    "`total.costs` >= 0",
]

RULES = {
    "acs12": [
        implies("`age` < 16", "`employment` != 'employed'"),
        implies("`age` < 15", "`married` == 'no'"),
        implies("`age` < 18", "`edu` == 'hs or lower'"),
        implies("`time_to_work` > 0", "`employment` == 'employed'"),
        "`income` <= 12000 * `hrs_work`",
        "`time_to_work` <= 20 * `hrs_work`",
    ],
    "ames": [
        "`X1st.Flr.SF` + `X2nd.Flr.SF` + `Low.Qual.Fin.SF` == `area`",
        "`BsmtFin.SF.1` + `BsmtFin.SF.2` + `Bsmt.Unf.SF` == `Total.Bsmt.SF`",
        "`Year.Built` <= `Year.Remod.Add`",
        "`Year.Built` <= `Yr.Sold`",
        "`Bedroom.AbvGr` + `Kitchen.AbvGr` <= `TotRms.AbvGrd`",
        "`Garage.Area` <= 500 * `Garage.Cars`",
        implies("`House.Style` == '1Story'", "`X2nd.Flr.SF` == 0"),
        implies("`BsmtFin.Type.1` == 'Unf'", "`BsmtFin.SF.1` == 0"),
    ],
    "california": [
        "`total_bedrooms` <= `total_rooms`",
        "`households` <= `population`",
        "`households` <= `total_rooms`",
        "`households` <= 2 * `total_bedrooms`",
        "`population` <= 10 * `households`",
        implies("`ocean_proximity` == 'NEAR BAY'", "(`latitude` > 37) & (`longitude` < -122)"),
    ],
    "credit": [
        "`Amount` <= `Price`",
        "`Price` <= 12 * `Amount`",
        "`Seniority` + 10 <= `Age`",
        implies("`Marital` == 'widow'", "`Age` >= 25"),
        implies("`Home` == 'parents'", "`Age` <= 60"),
    ],
    "penguins": [
        implies("`species` == 'Gentoo'", "`island` == 'Biscoe'"),
        implies("`species` == 'Chinstrap'", "`island` == 'Dream'"),
        "`bill_depth_mm` < `bill_length_mm`",
        "`bill_length_mm` < `flipper_length_mm`",
        "`body_mass_g` <= 30 * `flipper_length_mm`",
    ],
}


def survey(rows):
    """Return 12 columns of numbers and 8 of words, and 20 rules that they keep."""
    random = np.random.default_rng(0)

    def among(*words):
        return random.choice(words, rows)

    def amount(mean):
        return np.rint(random.lognormal(mean, 0.6, rows))

    age = random.integers(0, 90, rows)
    job = np.where(
        age < 16,
        "none",
        np.where((age > 60) & (random.random(rows) < 0.8), "retired", among("employed", "employed", "none")),
    )
    hours = (job == "employed") * random.integers(5, 60, rows)
    wage, pension, other = hours * amount(6.5), (job == "retired") * amount(9.5), amount(6)
    income, home, area = wage + pension + other, among("owner", "tenant"), amount(4.4)
    licence = np.where(age >= 17, among("yes", "yes", "no"), "no")
    car = np.where(licence == "yes", among("yes", "yes", "no"), "no")
    tax = np.floor(income * random.uniform(0.1, 0.4, rows))
    table = {
        "age": age, "job": job, "hours": hours, "wage": wage, "pension": pension, "other": other, "income": income,
        "tax": tax, "net": income - tax, "home": home, "rent": (home == "tenant") * amount(6.5), "area": area,
        "kitchen": np.round(area * random.uniform(0.05, 0.3, rows), 1), "licence": licence, "car": car,
        "tenure": np.floor(np.maximum(age - 15, 0) * random.random(rows)),
        "married": np.where(age >= 18, among("yes", "no"), "no"), "region": among(*"NSEW"),
        "school": np.where(age >= 21, among("basic", "college", "degree"), "basic"),
        "commute": np.where(job != "employed", "none", np.where(car == "yes", among("car", "bus"), "foot")),
    }  # fmt: skip
    return pd.DataFrame(table), [
        "`wage` + `pension` + `other` == `income`",
        "`tax` + `net` == `income`",
        *(f"`{name}` >= 0" for name in ("wage", "pension", "other", "tax")),
        "2 * `tax` <= `income`",
        "`kitchen` < `area`",
        "`tenure` <= `age`",
        "0 <= `hours` <= 80",
        implies("`age` < 16", "`job` != 'employed'"),
        implies("`age` < 17", "`licence` == 'no'"),
        implies("`age` < 18", "`married` == 'no'"),
        implies("`school` == 'degree'", "`age` >= 21"),
        implies("`job` == 'retired'", "`age` > 60"),
        implies("`job` != 'employed'", "`hours` == 0"),
        implies("`home` == 'owner'", "`rent` == 0"),
        implies("`car` == 'yes'", "`licence` == 'yes'"),
        implies("`commute` == 'car'", "`car` == 'yes'"),
        implies("`job` != 'employed'", "`commute` == 'none'"),
    ]
