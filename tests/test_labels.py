import pandas as pd
import pytest

from cage_torch import make_synthetic
from cage_torch.cohort.annotations import typed
from cage_torch.outcomes.classes.labels import choose_classes, read_labels

EVENTS = (
    "1:DECEASED/0:LIVING, 1:Recurred or Progressed/0:DiseaseFree, dead/alive, Dead/Alive, death/censored, "
    "responder/nonresponder, Responder/Non-Responder, response/no response, R/NR, Recurred/DiseaseFree, "
    "relapse/event-free, tumor/adjacent, HCC/Adjacent liver, SLE/HC, sepsis/healthy, infected/uninfected, yes/no, "
    "Y/N, True/False, ER+/ER-, pos/neg, mutant/WT, tumour/non-tumour, NSCLC/normal, non-small cell cancer/control, "
    "nonsurvivor/survivor, Non-survivor/Survivor, smoker/nonsmoker, abnormal/normal, metastasis/M0, poor/good, "
    "N1/N0, M1/M0, 10/9, 1/-1, ALL/AML, BCR-ABL/NEG, drug/DMSO, neuroblastoma/benign, resistant/sensitive, "
    "Non-Hodgkin lymphoma/reactive node, Non-alcoholic steatohepatitis/steatosis, non-small cell lung cancer/COPD, "
    "small cell cancer/non-small cell cancer, UC/Non-IBD, COVID-19/non-COVID-19, ulcerative colitis/Non-inflamed, "
    "pCR/RD, pCR/non-pCR, pCR/nonpCR, Parkinson/CTR, PD/CON, Preeclampsia/Normotensive, T2D/NGT, psoriasis/Uninvolved, "
    "SCZ/Non-psychiatric subject, Tumor/Stroma, severe/mild, tumor/hControl"
)


@pytest.mark.parametrize("pair", EVENTS.split(", "))
def test_the_event_is_the_positive_class(pair):
    event, absence = pair.split("/")
    assert choose_classes(pd.Series([event, absence] * 2), [], None)[1] == [absence, event]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        ("null het wt wt wt wt wt", "null het wt"),
        ("NULL present", "NULL present"),
        ("null a b null a b", "null a b"),
        ("NULL case control", "case control"),
        ("null case control case control case", "case control"),
        ("null 0 1", "0 1"),
    ],
)
def test_null_is_a_class_or_a_missing_value_by_its_company(cells, classes):
    labels = read_labels(typed(pd.DataFrame({"label": cells.split()}))["label"])
    assert list(labels.dropna().unique()) == classes.split()


@pytest.mark.parametrize(("classes", "named"), [(("1.0", "2.0"), "1.0"), (("null", "wt"), "'null'")])
def test_a_class_is_named_as_the_sheet_spells_it(classes, named, cli, tmp_path):
    frame = make_synthetic(20, 30).to_frame()
    frame.T.to_csv(tmp_path / "a.csv")
    pd.DataFrame({"label": [classes[0]] * 8 + [classes[1]] * 12}, frame.index).to_csv(tmp_path / "b.csv")
    files = "data=file", "data.path=a.csv", "data.samples=b.csv", "hydra.run.dir=out"
    quick = "evaluation.repeats=1", "evaluation.permutations=0", "report=false"
    printed = cli("run", "experiment=classify", *files, *quick, f"data.positive={named}")
    assert " 8 (positive)" in printed and "Joined b.csv on its column" in printed
