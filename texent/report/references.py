"""The works that a methods paragraph can cite."""

from typing import NamedTuple

from texent._utils.text import escape_latex

_BIBTEX_ACCENTS = str.maketrans(
    {"ã": r"{\~a}", "á": r"{\'a}", "ä": r"{\"a}", "ç": r"{\c{c}}", "é": r"{\'e}", "ë": r"{\"e}"}
)
_OTHERS = "others"


class Reference(NamedTuple):
    """A publication. `authors` has BibTeX's form, such as "Last, First and others"."""

    authors: str
    title: str
    year: int
    venue: str

    @property
    def _surnames(self) -> list[str]:
        return [author.partition(",")[0] for author in self.authors.split(" and ")]

    def to_citation(self) -> str:
        """Return the form within a sentence, such as "Nadeau and Bengio, 2003"."""
        names = self._surnames
        is_short = len(names) < 3 and _OTHERS not in names
        return f"{' and '.join(names) if is_short else f'{names[0]} et al.'}, {self.year}"

    def to_text(self) -> str:
        """Return the entry of a list of references."""
        authors = self.authors.replace(f" and {_OTHERS}", " et al.").replace(" and ", "; ")
        title = self.title if self.title.endswith("?") else f"{self.title}."
        return f"{authors} ({self.year}). {title} {self.venue}."

    def to_bibtex(self) -> str:
        """Return a BibTeX entry, whose key is the first surname and the year."""
        key = "".join(filter(str.isalpha, self._surnames[0])).lower()
        fields = {
            "author": self.authors.translate(_BIBTEX_ACCENTS),
            "title": f"{{{escape_latex(self.title)}}}",
            "journal": self.venue,
            "year": self.year,
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
        return f"@article{{{key}{self.year},\n{lines}}}\n"


FABBRI = Reference(
    "Fabbri, Ricardo and Gonçalves, Wesley N. and Lopes, Francisco J. P. and Bruno, Odemir M.",
    "Multi-q Analysis of Image Patterns",
    2011,
    "arXiv preprint",
)
FLORINDO = Reference(
    "Florindo, João Batista and de Castro, Mário and Bruno, Odemir Martinez",
    "Enhancing Volumetric Bouligand-Minkowski Fractal Descriptors by using Functional Data "
    "Analysis",
    2012,
    "arXiv:1201.3116",
)
OJALA = Reference(
    "Ojala, Timo and Pietikäinen, Matti and Mäenpää, Topi",
    "Multiresolution gray-scale and rotation invariant texture classification with local binary "
    "patterns",
    2002,
    "IEEE Transactions on Pattern Analysis and Machine Intelligence",
)
HARALICK = Reference(
    "Haralick, Robert M. and Shanmugam, K. and Dinstein, Its'hak",
    "Textural features for image classification",
    1973,
    "IEEE Transactions on Systems, Man, and Cybernetics",
)
MANJUNATH = Reference(
    "Manjunath, B. S. and Ma, W. Y.",
    "Texture features for browsing and retrieval of image data",
    1996,
    "IEEE Transactions on Pattern Analysis and Machine Intelligence",
)
OQUAB = Reference(
    "Oquab, Maxime and Darcet, Timothée and Moutakanni, Théo and others",
    "DINOv2: Learning Robust Visual Features without Supervision",
    2023,
    "arXiv:2304.07193",
)
CORTES = Reference(
    "Cortes, Corinna and Vapnik, Vladimir", "Support-vector networks", 1995, "Machine Learning"
)
BREIMAN = Reference("Breiman, Leo", "Random forests", 2001, "Machine Learning")
PEDREGOSA = Reference(
    "Pedregosa, Fabian and Varoquaux, Gaël and Gramfort, Alexandre and others",
    "Scikit-learn: Machine Learning in Python",
    2011,
    "Journal of Machine Learning Research",
)
WILSON = Reference(
    "Wilson, Edwin B.",
    "Probable inference, the law of succession, and statistical inference",
    1927,
    "Journal of the American Statistical Association",
)
KORN = Reference(
    "Korn, Edward L. and Graubard, Barry I.",
    "Confidence intervals for proportions with small expected number of positive counts estimated "
    "from survey data",
    1998,
    "Survey Methodology",
)
BATES = Reference(
    "Bates, Stephen and Hastie, Trevor and Tibshirani, Robert",
    "Cross-validation: what does it estimate and how well does it do it?",
    2024,
    "Journal of the American Statistical Association",
)
NADEAU = Reference(
    "Nadeau, Claude and Bengio, Yoshua",
    "Inference for the generalization error",
    2003,
    "Machine Learning",
)
HOLM = Reference(
    "Holm, Sture",
    "A simple sequentially rejective multiple test procedure",
    1979,
    "Scandinavian Journal of Statistics",
)
