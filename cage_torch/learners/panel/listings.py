"""The report's tables of a panel: its formula, and its genes."""

import pandas as pd

from cage_torch.learners.experiment import Results
from cage_torch.learners.panel.sizes import LARGEST_TRIED
from cage_torch.wording import Listing, series


def panel_genes(results: Results) -> list[str]:
    """In the order of their choice."""
    formula = results.tables["panel"]
    return formula["term"][formula["kind"] == "gene"].unique().tolist()


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.5g}".replace("-", "−")


def formula_listing(results: Results) -> Listing:
    formula = results.tables["panel"]
    terms = formula[formula["kind"].isin(["intercept", "gene", "covariate"])]
    classes = terms["class"].unique()
    first = terms[terms["class"] == classes[0]]
    rows = {"Term": first["term"].where(first["category"].isna(), first["term"] + " = " + first["category"].map(str))}
    for name in classes:
        heading = "Coefficient" if len(classes) == 1 else f"For {name}"
        rows[heading] = terms["coefficient"][terms["class"] == name].map(_number).set_axis(first.index)
    rows |= {"Low": first["low"].map(_number), "High": first["high"].map(_number)}
    rows["If missing"] = first["if_missing"].map(_number)

    transform = formula["transform"].dropna().iloc[0]
    steps = ["Take each gene's value" + ("" if transform == "x" else f" x as {transform}")]
    references = formula[formula["kind"] == "reference"]
    if len(references):
        ratios = [f"{gene} / {_number(level)}" for gene, level in references[["term", "level"]].to_numpy()]
        steps[0] += f", where size is the median of the reference genes' counts over their levels: {series(ratios)}"
    steps.append("Hold it between Low and High")
    if first["category"].notna().any():
        steps.append("A category is 1 if it applies, and else 0")
    steps.append("The score is the intercept plus each coefficient times its value")
    levels = {kind: part.set_index("term")["level"].map(_number) for kind, part in formula.groupby("kind")}
    if "margin" in levels:
        steps.append(f"That is the prediction, and its interval is ± {levels['margin'].iloc[0]}")
    elif "hazard" in levels:
        hazards = series([f"{level} for {term}" for term, level in levels["hazard"].items()])
        steps.append(f"Risk is low below {levels['risk_cut']['low']}, and high above {levels['risk_cut']['high']}")
        steps.append(f"The chance of surviving is exp(−H × exp(score)), where H is {hazards}")
    elif len(classes) == 1:
        steps.append(f"The probability of {classes[0]} is 1 / (1 + exp(−score))")
    else:
        steps.append("Each class has its own score, and its probability is its share of all their exp(score)")
    return Listing("The formula", ". ".join(steps) + ". panel.csv has every digit.", pd.DataFrame(rows))


def genes_listing(results: Results) -> Listing:
    genes, stand_ins = results.tables["genes"].set_index("gene").loc[panel_genes(results)], results.tables["stand_ins"]
    named = stand_ins["stand_in"].map(str) + stand_ins["correlation"].map(" ({:.2f})".format).map(str)
    chosen = "Chosen in" if len(genes) <= LARGEST_TRIED else f"Among the top {LARGEST_TRIED} in"
    rows = {
        "Gene": genes.index,
        **({"Symbol": genes["symbol"].fillna("")} if "symbol" in genes else {}),
        "Direction": genes["direction"].fillna(""),
        chosen: genes["stability"].map("{:.0%} of splits".format).where(genes["splits"] > 1, "one fit only"),
        "Nearest stand-ins (correlation)": [", ".join(named[stand_ins["gene"] == gene]) for gene in genes.index],
    }
    reading = (
        "The saved panel's genes, in the order of their choice. One that is seldom chosen may merely have close "
        "rivals. To use a stand-in, run the study again with it forced in, as the coefficients change."
    )
    return Listing("The panel's genes", reading, pd.DataFrame(rows))
