"""The classifiers and transforms by name."""

import inspect

from texent._utils.registry import Registry
from texent.learning.base import Classifier, Transform
from texent.learning.classifiers import KNN, LDA, NaiveBayes
from texent.learning.discriminants import KernelRidge, ShrinkageLDA
from texent.learning.external import PluginClassifier
from texent.learning.invariance import Invariance
from texent.learning.sklearn_classifiers import SVM, Logistic, RandomForest
from texent.learning.transforms import FDA, PCA, Select

DEFAULT_CLASSIFIER = "kernel-ridge"
CLASSIFIERS = Registry[Classifier](
    "classifier",
    {
        "kernel-ridge": KernelRidge,
        "naive-bayes": NaiveBayes,
        "knn": KNN,
        "lda": LDA,
        "shrinkage-lda": ShrinkageLDA,
        "svm": SVM,
        "logistic": Logistic,
        "random-forest": RandomForest,
    },
    "texent.classifiers",
)
TRANSFORMS = Registry[Transform](
    "transform", {"fda": FDA, "pca": PCA, "select": Select, "invariance": Invariance}
)


def create_classifier(name: str, parameters: object) -> Classifier:
    """Construct the built-in or plug-in classifier `name` from a config's parameters."""
    target = CLASSIFIERS.load(name)
    if inspect.isclass(target) and issubclass(target, Classifier):
        return target.from_mapping(parameters)
    return PluginClassifier.from_factory(target, parameters)
