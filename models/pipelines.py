"""Trained scikit-learn, LightGBM and XGBoost models, as their converters write them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import skl2onnx
import xgboost
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    datasets,
    ensemble,
    feature_extraction,
    impute,
    linear_model,
    neighbors,
    neural_network,
    preprocessing,
    svm,
)
from sklearn.pipeline import make_pipeline

_TRAINING_ROWS, _ROWS, _FEATURES = 1000, 10_000, 20
_NAMES = np.array(["cat", "dog", "eel", "fox"])


@dataclass(frozen=True)
class Converted:
    model: bytes
    rows: NDArray[Any]  # For its one input. It was not trained on them.


def _table(classes: int, gaps: bool) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """With no classes, the target is a real number."""
    count = _TRAINING_ROWS + _ROWS
    if classes == 0:
        x, y = datasets.make_regression(count, _FEATURES, noise=5, random_state=1)
    else:
        kinds = {"n_informative": 8, "n_classes": classes}
        x, y = datasets.make_classification(count, _FEATURES, random_state=1, **kinds)
    if gaps:
        x[np.random.default_rng(1).random(x.shape) < 0.05] = np.nan
    return x.astype(np.float32), y


def _on_table(estimator: Any, classes: int, named: bool = False, gaps: bool = False) -> Converted:
    x, y = _table(classes, gaps)
    estimator.fit(x[:_TRAINING_ROWS], (_NAMES[y] if named else y)[:_TRAINING_ROWS])
    types = [("X", FloatTensorType([None, _FEATURES]))]
    if isinstance(estimator, lightgbm.LGBMModel):
        model = onnxmltools.convert_lightgbm(estimator, initial_types=types)
    elif isinstance(estimator, xgboost.XGBModel):
        model = onnxmltools.convert_xgboost(estimator, initial_types=types)
    else:
        model = skl2onnx.to_onnx(estimator, x[:1])
    return Converted(model.SerializeToString(), x[_TRAINING_ROWS:])


def _on_texts() -> Converted:
    random = np.random.default_rng(1)
    letters = list("abcdefghijklmnopqrstuvwxyzE")
    words = np.array(["".join(random.choice(letters, random.integers(1, 10))) for _ in range(3000)])
    topics = random.integers(0, 3, _TRAINING_ROWS + _ROWS)
    chosen = (words[(random.zipf(1.3, random.integers(3, 40)) + 50 * topic) % len(words)] for topic in topics)
    texts = np.array([" ".join(each) + "." for each in chosen], object)
    pipeline = make_pipeline(
        feature_extraction.text.TfidfVectorizer(ngram_range=(1, 2), max_features=2000),
        linear_model.LogisticRegression(),
    ).fit(texts[:_TRAINING_ROWS], topics[:_TRAINING_ROWS])
    types = [("X", skl2onnx.common.data_types.StringTensorType([None, 1]))]
    options = {feature_extraction.text.TfidfVectorizer: {"locale": "C.UTF-8"}}
    model = skl2onnx.to_onnx(pipeline, initial_types=types, options=options)
    return Converted(model.SerializeToString(), texts[_TRAINING_ROWS:, np.newaxis])


def _scaled(estimator: Any) -> Any:
    return make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), estimator)


_SEEDED = {"random_state": 1}

PIPELINES: dict[str, Callable[[], Converted]] = {
    "logistic regression": partial(_on_table, _scaled(linear_model.LogisticRegression()), 4, gaps=True),
    "logistic regression, 2 names": partial(_on_table, linear_model.LogisticRegression(), 2, named=True),
    "ridge regression": partial(_on_table, linear_model.Ridge(), 0),
    "random forest": partial(_on_table, ensemble.RandomForestClassifier(**_SEEDED), 4, named=True),
    "random forest, 2 classes": partial(_on_table, ensemble.RandomForestClassifier(**_SEEDED), 2),
    "gradient boosting": partial(_on_table, ensemble.GradientBoostingClassifier(**_SEEDED), 2),
    "MLP": partial(_on_table, _scaled(neural_network.MLPClassifier(max_iter=50, **_SEEDED)), 4),
    "k-NN": partial(_on_table, neighbors.KNeighborsClassifier(), 4),
    "SVM": partial(_on_table, _scaled(svm.SVC(**_SEEDED)), 4),
    "SVM with probabilities": partial(_on_table, svm.SVC(probability=True, **_SEEDED), 4),
    "SVM, polynomial": partial(_on_table, svm.SVC(kernel="poly", **_SEEDED), 2),
    "SVM regression": partial(_on_table, svm.SVR(), 0),
    "text features": _on_texts,
    "LightGBM": partial(_on_table, lightgbm.LGBMClassifier(verbose=-1, **_SEEDED), 2, gaps=True),
    "LightGBM regression": partial(_on_table, lightgbm.LGBMRegressor(verbose=-1, **_SEEDED), 0),
    "XGBoost": partial(_on_table, xgboost.XGBClassifier(**_SEEDED), 4),
    "XGBoost, 2 classes": partial(_on_table, xgboost.XGBClassifier(**_SEEDED), 2, gaps=True),
}
