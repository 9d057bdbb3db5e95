"""Makes the tabular example: churn.py FOLDER

It trains a scikit-learn pipeline on made-up customers, and writes churn.onnx, customers.parquet
and churn.test.json, which holds scikit-learn's own answers.
Needs: numpy pandas pyarrow scikit-learn skl2onnx
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

NUMBERS = ["age", "spend"]
SHOWN_ROWS = 8


def customers(count: int) -> tuple[Any, Any]:
    """The young, the thrifty and those on the basic plan tend to leave. Some ages are unknown."""
    random = np.random.default_rng(4)
    age = random.integers(18, 80, count).astype(np.float32)
    spend = random.lognormal(3.5, 0.5, count).round(2).astype(np.float32)
    plan = random.choice(["basic", "plus", "pro"], count)
    urge = (45 - age) / 15 + (35 - spend) / 20 + (plan == "basic") + random.normal(-0.5, 0.5, count)
    age[random.random(count) < 0.15] = np.nan
    columns = {"id": np.arange(1001, 1001 + count), "age": age, "spend": spend, "plan": plan}
    return pd.DataFrame(columns), np.where(urge > 0, "leaves", "stays")


def main() -> None:
    folder = Path(sys.argv[1])
    table, outcomes = customers(1000)
    features = ColumnTransformer(
        [
            ("numbers", SimpleImputer(strategy="median"), NUMBERS),
            ("words", OneHotEncoder(handle_unknown="ignore"), ["plan"]),
        ]
    )
    trees = GradientBoostingClassifier(n_estimators=12, learning_rate=0.4, random_state=0)
    model = make_pipeline(features, trees).fit(table[SHOWN_ROWS:], outcomes[SHOWN_ROWS:])
    inputs = [(name, FloatTensorType([None, 1])) for name in NUMBERS]
    exported = convert_sklearn(model, "churn", [*inputs, ("plan", StringTensorType([None, 1]))])
    (folder / "churn.onnx").write_bytes(exported.SerializeToString())

    shown = table[:SHOWN_ROWS].astype({"plan": "category"})
    shown.to_parquet(folder / "customers.parquet")
    case = {
        "name": "agrees with scikit-learn",
        "feeds": {name: {"file": "customers.parquet"} for name in [*NUMBERS, "plan"]},
        "expect": {
            "output_label": model.predict(shown).tolist(),
            "output_probability": model.predict_proba(shown).round(7).tolist(),
        },
    }
    text = json.dumps({"model": "churn.onnx", "cases": [case]}, indent=2)
    (folder / "churn.test.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
