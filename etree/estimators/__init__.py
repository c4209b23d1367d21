"""scikit-learn classifiers. All four are configurations of the one engine."""

from etree.estimators.classifiers import C45Classifier, CARTClassifier, ETreeClassifier, ID3Classifier

__all__ = ["C45Classifier", "CARTClassifier", "ETreeClassifier", "ID3Classifier"]

# A pickle stores the module of its class, which must be the public one.
for _name in __all__:
    globals()[_name].__module__ = __name__
