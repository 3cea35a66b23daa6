"""Write a stand-in for your own images: 400 of scikit-learn's handwritten digits, in a folder per class."""

from pathlib import Path

from PIL import Image
from sklearn.datasets import load_digits

digits = load_digits()
for number in range(400):
    folder = Path("images", str(digits.target[number]))
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray((digits.images[number] * 15).astype("uint8")).save(folder / f"{number}.png")
