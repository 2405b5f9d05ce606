"""The words by which tables say what they hold: column names, styles of ID, and marks of a missing value."""

import re
from collections.abc import Iterable

_NOT_ALPHANUMERIC = re.compile(r"[\W_]")


def key(name: object) -> str:
    """A name in lower-case letters and digits, which is how the names below are spelled."""
    return _NOT_ALPHANUMERIC.sub("", str(name).casefold())


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _joined(firsts: str, seconds: str) -> frozenset[str]:
    return frozenset(first + second for first in firsts.split() for second in seconds.split())


# Missing values, in lower case and without spaces.
MISSING = frozenset({""}) | word_set(
    "na n/a n.a. #n/a <na> nan ? . -- --- '-- missing unknown notavailable notreported "
    "[notavailable] [notapplicable] [notevaluated] [unknown]"
)
# These stand for a missing number or ID, but they are real classes in many sample sheets.
MISSING_UNLESS_A_CLASS = word_set("none null -")
# What qPCR instruments write for a gene that never reached the threshold.
NOT_DETECTED = r"(?i)^(undetermined|undet\.?|undetected|not detected|no ?c[tq]|no amp(lification)?)$"

_ID_ENDINGS = "id ids name names identifier accession accessionnumber"
GENE_ID = (
    word_set(
        "gene genes symbol symbols probe probes probeset feature features transcript idref ensembl ensg entrez "
        "entrezgene refseq hugo hgnc mirna detector locustag genestableid externalgenename compositeelementref"
    )
    | _joined("gene probe probeset transcript transcriptcluster feature target tracking mirna reporter", _ID_ENDINGS)
    | _joined("ensembl ensemblgene ensembltranscript entrez entrezgene ncbigene hgnc refseq ilmn", "id ids")
    | _joined("gene hugo hgnc mgi official officialgene approved", "symbol symbols")
)
DESCRIPTION = word_set("description genedescription genetitle title definition annotation fullname product")
GENE_ANNOTATION = (
    GENE_ID
    | DESCRIPTION
    | word_set(
        "chr chrom chromosome seqnames start end stop strand length genelength effectivelength efflength width gc "
        "gccontent gweight basemean total codeclass biotype genetype genebiotype logfc log2foldchange lfcse "
        "sum mean average median aveexpr logcpm pvalue pval padj adjpval fdr qvalue"
    )
)
SAMPLE_ID = word_set(
    "sample samples id geoaccession barcode samplebarcode run array sourcename specimen specimenid"
) | _joined("sample", _ID_ENDINGS)
# Names that either kind of ID goes by.
VAGUE_ID = word_set("id ids name names identifier accession")
ANY_ID = GENE_ID | SAMPLE_ID | VAGUE_ID
# What pandas, R and people call a column of row numbers or row names.
ROW_NAMES = frozenset({""}) | word_set(
    "x x1 v1 1 index idx level0 unnamed0 unnamed01 indexlevel0 row rows rowid rowname rownames rownumber "
    "n no nr num number sn sno slno serial order rank"
)
LABEL = word_set("label labels class classes status group condition diagnosis phenotype outcome target y")
SAMPLE_ANNOTATION = LABEL | word_set(
    "age sex gender batch site stage grade response subtype tissue treatment fold patient patientid subject "
    "subjectid donor sampleid"
)
# Rows that counting programs and spreadsheets add to the genes. No gene's ID starts with an underscore.
NOT_A_GENE = re.compile(
    r"_.*|X__.*|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique|Unassigned_.*"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|\*"
    r"|(?i:((grand|column) )?totals?|sum|mean|average|lib(rary)?[ _.]?size|(size|norm)[ _.]?factors?|unmapped"
    r"|median|minimum|maximum|variance|st(an)?d(ard)?[ _.]*dev(iation)?|stdev"
    r"|(total|(total[ _.])?(un)?(mapped|assigned|aligned))[ _.]?(reads|counts?))"
)

_GENE_STYLE = re.compile(
    r"ENS[A-Z]*[GT]\d|.*[_-][as]t$|ILMN_\d|A_\d\d_P|[NX][MR]_\d|MIMAT\d|hsa-|cg\d{8}|(gene|probe)[\W_]?\d", re.I
)
_SAMPLE_STYLE = re.compile(r"(TCGA|GTEX)[-._]|GSM\d|[SE]RR\d|(sample|patient|subject)[\W_]?\d|.*\.(bam|cel)$", re.I)
_FAMILIAR_GENES = word_set("TP53 ACTB GAPDH EGFR MYC BRCA1 ESR1 KRAS PTEN A1BG A2M")


def shape(name: str) -> str:
    """What IDs of one series have in common: `K001` and `K23` are both `K0`."""
    return re.sub(r"\d+", "0", name)


def is_blank(text: str) -> bool:
    """Whether a cell that should hold a number or an ID says that there is none."""
    word = text.casefold().replace(" ", "")
    return word in MISSING or word in MISSING_UNLESS_A_CLASS


def gene_likeness(ids: Iterable[str]) -> int:
    """1 if these look like gene IDs, −1 if like sample IDs, and 0 if they could be either."""
    names = list(ids)
    some = names[:: max(1, len(names) // 200)]
    if sum(bool(_SAMPLE_STYLE.match(name)) for name in some) > len(some) / 2:
        return -1
    familiar = not _FAMILIAR_GENES.isdisjoint(map(str.upper, names))
    return int(familiar or sum(bool(_GENE_STYLE.match(name)) for name in some) > len(some) / 2)
