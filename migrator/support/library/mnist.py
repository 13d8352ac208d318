"""The MNIST reader of TensorFlow 1's tutorials: the same batches, from the same NumPy draws."""

from __future__ import annotations

import gzip
import os
import urllib.request
from typing import IO, NamedTuple

import numpy as np
import tensorflow as tf

from migrator.support.hints import DTypeLike
from migrator.support.seeds import seedings

MNIST_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"


class DataSet:  # bundle: members in use
    """Images and labels, handed out in batches and shuffled before each epoch."""

    def __init__(
        self,
        images: np.ndarray,
        labels: np.ndarray,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: DTypeLike = tf.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        # TensorFlow 1 reseeded NumPy here, from the program's seed if it had one. Later draws depend on it.
        program_seed, largest = getattr(self, "_program_seed", None), 2**31 - 1
        chosen = program_seed if seed is None else seed
        np.random.seed(largest if seed == program_seed == 0 else None if chosen is None else chosen % largest)
        if tf.as_dtype(dtype) not in (tf.uint8, tf.float32):
            raise TypeError(f"images can be uint8 or float32, not {dtype}")
        if not fake_data and len(images) != len(labels):
            raise ValueError(f"there are {len(images)} images and {len(labels)} labels")
        if not fake_data and reshape:
            images = images.reshape(len(images), images.shape[1] * images.shape[2])
        if not fake_data and tf.as_dtype(dtype) == tf.float32:
            images = images.astype(np.float32) * np.float32(1 / 255)
        # Programs reach for these private names to replace the data.
        self._images, self._labels, self._num_examples = images, labels, 10000 if fake_data else len(images)
        self.one_hot, self._epochs_completed, self._index_in_epoch = one_hot, 0, 0

    _program_seed = property(lambda self: seedings[-1].seed)  # bundle: with set_random_seed
    images = property(lambda self: self._images)
    labels = property(lambda self: self._labels)
    num_examples = property(lambda self: self._num_examples)
    epochs_completed = property(lambda self: self._epochs_completed)

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> tuple:
        """The next images and labels. A batch that passes the end of an epoch is filled from the next one."""
        if fake_data:
            return [[1] * 784] * batch_size, [[1] + [0] * 9 if self.one_hot else 0] * batch_size
        start, end = self._index_in_epoch, self._index_in_epoch + batch_size
        if shuffle and start == 0 and self._epochs_completed == 0:
            self._shuffle()
        images, labels = self._images[start:end], self._labels[start:end]
        if end > self._num_examples:
            self._epochs_completed, end = self._epochs_completed + 1, end - self._num_examples
            if shuffle:
                self._shuffle()
            images, labels = np.concatenate([images, self._images[:end]]), np.concatenate([labels, self._labels[:end]])
        self._index_in_epoch = end
        return images, labels

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def maybe_download(filename: str, work_directory: str, source_url: str) -> str:
    """The path of `filename` in the directory, fetched from `source_url` if it is not there."""
    path = os.path.join(work_directory, filename)
    if not os.path.exists(path):
        os.makedirs(work_directory or ".", exist_ok=True)
        with urllib.request.urlopen(source_url, timeout=60) as response, open(path + ".part", "wb") as file:
            file.writelines(iter(lambda: response.read(1 << 20), b""))
            if getattr(response, "length", None):
                raise OSError(f"the download of {source_url} ended early")
        os.replace(path + ".part", path)
        print("Successfully downloaded", filename, os.path.getsize(path), "bytes.")
    return path


def _read_idx(file: IO[bytes], rank: int) -> np.ndarray:
    print("Extracting", file.name)
    data = gzip.decompress(file.read())
    magic, *shape = np.frombuffer(data, ">u4", rank + 1).tolist()
    if magic != 0x800 + rank:
        raise ValueError(f"{file.name} is not the expected MNIST file: its magic number is {magic}")
    return np.frombuffer(data, np.uint8, np.prod(shape), 4 * (rank + 1)).reshape(shape)


def dense_to_one_hot(labels_dense: np.ndarray, num_classes: int) -> np.ndarray:
    return np.eye(num_classes)[labels_dense.ravel()]


def extract_images(f: IO[bytes]) -> np.ndarray:
    return _read_idx(f, 3)[..., None]


def extract_labels(f: IO[bytes], one_hot: bool = False, num_classes: int = 10) -> np.ndarray:
    labels = _read_idx(f, 1)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


def read_data_sets(
    train_dir: str,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: DTypeLike = tf.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = MNIST_URL,
) -> Datasets:
    """Read MNIST from `train_dir`, downloading the files that are missing."""
    if fake_data:
        return Datasets(*(DataSet(np.empty(0), np.empty(0), True, one_hot, dtype, seed=seed) for _ in range(3)))

    def read(name: str, rank: int) -> np.ndarray:
        name = f"{name}-idx{rank}-ubyte.gz"
        with open(maybe_download(name, train_dir, (source_url or MNIST_URL) + name), "rb") as file:
            values = _read_idx(file, rank)
        return values[..., None] if rank == 3 else np.eye(10)[values] if one_hot else values

    (images, labels), test = ((read(f"{part}-images", 3), read(f"{part}-labels", 1)) for part in ("train", "t10k"))
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"validation_size must be between 0 and {len(images)}, not {validation_size}")
    validation, train = zip(np.split(images, [validation_size]), np.split(labels, [validation_size]), strict=True)
    return Datasets(*(DataSet(*part, dtype=dtype, reshape=reshape, seed=seed) for part in (train, validation, test)))


def load_mnist(train_dir: str = "MNIST-data") -> Datasets:
    return read_data_sets(train_dir)


def load_dataset(name: str, size: str = "small", test_with_fake_data: bool = False) -> Datasets:
    """Load a data set by name. `size` and `test_with_fake_data` never applied to MNIST."""
    if name != "mnist":
        raise NotImplementedError(f"only the 'mnist' data set can be loaded, not {name!r}")
    return load_mnist()
