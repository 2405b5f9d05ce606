"""The column names and ID styles by which tables say what they hold."""

import re
from collections.abc import Iterable

_NOT_ALPHANUMERIC = re.compile(r"[\W_]")


def key(name: object) -> str:
    return _NOT_ALPHANUMERIC.sub("", str(name).casefold())


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


GENE_ID = _words(
    "gene genes geneid genename genesymbol symbol hugosymbol hgncsymbol probe probeid probeset probesetid "
    "idref ensembl ensemblid ensemblgeneid ensg feature featureid transcriptid targetid trackingid"
)
GENE_ANNOTATION = GENE_ID | _words(
    "entrez entrezid entrezgene entrezgeneid ncbigeneid hgncid chr chrom chromosome seqnames start end stop "
    "strand length genelength effectivelength width gc gccontent description gweight basemean total"
)
SAMPLE_ID = _words(
    "sample samples sampleid samplename sampleidentifier id geoaccession barcode samplebarcode run array"
)
ANY_ID = GENE_ID | SAMPLE_ID
LABEL = _words("label labels class classes status group condition diagnosis phenotype outcome target y")
SAMPLE_ANNOTATION = LABEL | _words(
    "age sex gender batch site stage grade response subtype tissue treatment fold patient patientid subject "
    "subjectid donor sampleid"
)
# Rows that counting programs and spreadsheets add below the genes.
NOT_A_GENE = re.compile(
    r"(__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|(?i:(grand )?totals?|sum|mean|average)"
)

_GENE_STYLE = re.compile(
    r"ENS[A-Z]*[GT]\d|.*_[as]t$|ILMN_\d|A_\d\d_P|N[MR]_\d|MIMAT\d|hsa-|cg\d{8}|(gene|probe)[\W_]?\d", re.I
)
_SAMPLE_STYLE = re.compile(r"(TCGA|GTEX)[-._]|GSM\d|[SE]RR\d|(sample|patient|subject)[\W_]?\d|.*\.(bam|cel)$", re.I)
_FAMILIAR_GENES = _words("TP53 ACTB GAPDH EGFR MYC BRCA1 ESR1 KRAS PTEN A1BG A2M")


def gene_likeness(ids: Iterable[str]) -> int:
    """1 if these look like gene IDs, −1 if like sample IDs, and 0 if they could be either."""
    names = list(ids)
    some = names[:: max(1, len(names) // 200)]
    if sum(bool(_SAMPLE_STYLE.match(name)) for name in some) > len(some) / 2:
        return -1
    familiar = not _FAMILIAR_GENES.isdisjoint(map(str.upper, names))
    return int(familiar or sum(bool(_GENE_STYLE.match(name)) for name in some) > len(some) / 2)
