"""The public datasets that can be downloaded."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Public:
    title: str
    url: str
    size: int
    sha256: str | None
    terms: str
    citation: str

    @property
    def notice(self) -> str:
        checked = "" if self.sha256 else " No checksum is known for it."
        return f"{self.title}, {self.size / 1e6:,.0f} MB.{checked} Terms: {self.terms} Cite: {self.citation}"


PUBLIC = {
    "kather": Public(
        "Kather 2016",
        "https://zenodo.org/record/53169/files/Kather_texture_2016_image_tiles_5000.zip",
        258_098_431,
        "936d0b95ae0f04f1f7b18a2b7e8c55776c3e887d102f645bcee752d1a6626a32",
        "CC BY 4.0.",
        "Kather et al., Multi-class texture analysis in colorectal cancer histology, Scientific Reports 6, "
        "2016; doi 10.5281/zenodo.53169.",
    ),
    "breakhis": Public(
        "BreaKHis",
        "http://www.inf.ufpr.br/vri/databases/BreaKHis_v1.tar.gz",
        4_273_561_758,
        None,
        "for research, with a citation.",
        "Spanhol, Oliveira, Petitjean and Heutte, A dataset for breast cancer histopathological image "
        "classification, IEEE Transactions on Biomedical Engineering 63(7), 2016.",
    ),
}
UBC_OCEAN = (
    "UBC-OCEAN cannot be downloaded from here: accept the rules of Kaggle's UBC-OCEAN competition, "
    "download it there, and tile its folder. The tiles that TopOC used are probably Kaggle's "
    "sunilthite/ovarian-cancer-classification-dataset, which opens as it is."
)
