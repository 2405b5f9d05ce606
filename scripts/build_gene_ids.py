"""Build data/human_genes.tsv.xz from the SQLite file in Debian's r-bioc-org.hs.eg.db. Needs no R.

apt-get download r-bioc-org.hs.eg.db && dpkg -x r-bioc-org.hs.eg.db_*.deb org
python scripts/build_gene_ids.py org/usr/lib/R/site-library/org.Hs.eg.db/extdata/org.Hs.eg.sqlite
"""

import argparse
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd

from cage_torch.cohort.identifiers import r_name

# Enhancers and the loci of traits have Entrez IDs too, but nothing is transcribed from them.
GENES = """
select _id, cast(gene_id as integer) as entrez, symbol
from genes join gene_info using (_id) join genetype using (_id)
where gene_type not in ('biological-region', 'unknown') order by entrez
"""


def unambiguous(names: pd.DataFrame, taken: pd.Series) -> pd.Series:
    """Each gene's names, joined by spaces, without those that are `taken` or that another gene has too."""
    names = names[~names["name"].isin(taken)].drop_duplicates().drop_duplicates("name", keep=False)
    return names.sort_values("name").groupby("_id")["name"].agg(" ".join)


def build(database: sqlite3.Connection) -> pd.DataFrame:
    genes = pd.read_sql(GENES, database, index_col="_id")

    def names_in(table: str, column: str) -> pd.DataFrame:
        return pd.read_sql(f"select _id, {column} as name from {table}", database)

    by_ncbi, by_either = names_in("ncbi2ensembl", "ensembl_id"), names_in("ensembl", "ensembl_id")
    genes["ensembl"] = unambiguous(by_ncbi, taken=pd.Series([]))
    genes["other_ensembl"] = unambiguous(by_either, taken=by_ncbi["name"])
    aliases = names_in("alias", "alias_symbol")
    # The table spells the mitochondrial MT-CO1 only as COX1 and MTCO1.
    mitochondrial = names_in("chromosomes", "chromosome").query("name == 'MT'")["_id"]
    hyphenated = aliases[aliases["_id"].isin(mitochondrial)].replace({"name": {"^MT(?=[A-Z])": "MT-"}}, regex=True)
    aliases = pd.concat([aliases, hyphenated])
    aliases = aliases.assign(name=aliases["name"].map(r_name))
    genes["aliases"] = unambiguous(aliases[aliases["name"].str.match("[a-z]")], taken=genes["symbol"].map(r_name))
    # A gene with no name yet goes by LOC and its Entrez ID, which need not be stored twice.
    genes["symbol"] = genes["symbol"].mask(genes["symbol"] == "LOC" + genes["entrez"].astype(str))
    return genes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sqlite", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "data" / "human_genes.tsv.xz")
    arguments = parser.parse_args()
    with closing(sqlite3.connect(f"{arguments.sqlite.resolve().as_uri()}?mode=ro", uri=True)) as database:
        text = build(database).to_csv(sep="\t", index=False, lineterminator="\n")
    arguments.out.write_bytes(lzma.compress(text.encode(), preset=6 | lzma.PRESET_EXTREME))


if __name__ == "__main__":
    main()
