"""A random forest on scikit-learn's handwritten digits."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split


def main(seed, trees=20, bootstrap=False, max_features=None):
    images, labels = load_digits(return_X_y=True)
    train_x, rest_x, train_y, rest_y = train_test_split(images, labels, test_size=0.5, random_state=0)
    val_x, test_x, val_y, test_y = train_test_split(rest_x, rest_y, test_size=0.5, random_state=0)
    forest = RandomForestClassifier(trees, bootstrap=bootstrap, max_features=max_features, random_state=seed)
    forest.fit(train_x, train_y)
    right = 100.0 * (forest.predict(test_x) == test_y)
    return {
        "val_accuracy": 100 * forest.score(val_x, val_y),
        "test_accuracy": right.mean(),
        "test_per_example": right,
    }
