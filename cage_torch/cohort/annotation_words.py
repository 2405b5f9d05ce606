"""The words of which tables make the names of facts about genes, such as `Gene start (bp)` or `adj.P.Val`."""

import re

from cage_torch.cohort.vocabulary import GENE_ANNOTATION, word_set

# Where a gene lies, and what a database calls it.
_PLACES = word_set(
    "chr chrom chromosome scaffold contig seqname seqnames band cytoband locus ncbi entrez entrezgene ensembl hgnc "
    "refseq unigene omim mim uniprot"
)
_STRUCTURE = word_set(
    "start end stop position strand length len width size bp kb tss tx cds utr utrs exon exons exonic intron introns "
    "transcript transcripts isoforms gc content percent percentage pct version score rank"
)
SUMMARIES = word_set(
    "mean means sums avg ave average median min minimum max maximum sum sd std stdev stddev var variance cv iqr mad"
)
# The short ones are also initials, and the letters by which people name samples.
_TESTS = word_set("stat statistic statistics wald se sem lfc fc fold change ratio dispersion lr t b f z p q")
_FILLERS = word_set(
    "gene genes probe id ids name number no n of per in the formerly stable site count counts reads value val expr "
    "expression log adj adjusted base total row effective genomic and with including"
)
_AFTER_A_LETTER = word_set("stat statistic statistics score value val")
_TELLING = _PLACES | _STRUCTURE | SUMMARIES | _TESTS
_WORD = re.compile(r"[A-Z]{2,}s\b|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_LOGARITHM = re.compile(r"(?i)(?<=log)\d+")
_PLACE = re.compile("|".join(_PLACES))
# No sample has one of these in its name, whatever stands beside it.
_TEST_RESULT = re.compile(r"\b(p ?adj|adj p|[pq] ?val(ue)?s?|fdr|log ?(fc|cpm)|(log ?)?fold ?change|lfc|base ?mean)\b")


def words_of(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(_LOGARITHM.sub(" ", name))]


def is_test_result(name: str) -> bool:
    """As `log2FC_treated` and `padj` are."""
    return bool(_TEST_RESULT.search(" ".join(words_of(name))))


def has_telling_word(name: str) -> bool:
    return any(word in _TELLING and len(word) > 2 for word in words_of(name))


def is_all_annotation(name: str) -> bool:
    """Whether every word of a name is one that describes genes, and some say more than `gene` or `count` do."""
    words = words_of(name)
    has_letter = any(len(word) == 1 and word in _TESTS for word in words)
    if has_letter and len(words) > 1 and _AFTER_A_LETTER.isdisjoint(words):
        return False  # `t_stat` is a statistic, but `T_total` is a sample.
    is_known = all(word in _TELLING or word in _FILLERS or word in GENE_ANNOTATION for word in words)
    return is_known and not _TELLING.isdisjoint(words)


def locates_genes(name: str) -> bool:
    """As `chromosome_name` does. Such a column may hold both numbers and words."""
    if not _PLACE.search(name.casefold()):
        return False
    words = words_of(name)
    return len(words) > 1 and not _PLACES.isdisjoint(words) and is_all_annotation(name)
