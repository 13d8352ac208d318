"""Host code, written once for both versions. Each function gives plain data. Must stay valid Python 3.7."""

import contextlib
import gzip
import io
import os
import struct

import numpy as np

DOCUMENTS = ["The cat's well-fed; the CAT sat.", "HTTPServer camelCase naïve 42 the the sat", "", "sat cat's dog"]


def write_digits(folder):
    random = np.random.RandomState(1)
    for split, count in [("train", 13), ("t10k", 4)]:
        for kind, shape, top in [("images", (count, 2, 3), 256), ("labels", (count,), 10)]:
            header = struct.pack(f">{len(shape) + 1}I", 0x800 + len(shape), *shape)
            with gzip.open(os.path.join(folder, f"{split}-{kind}-idx{len(shape)}-ubyte.gz"), "wb") as file:
                file.write(header + random.randint(top, size=shape).astype(np.uint8).tobytes())


def _plain(array):
    return [str(array.dtype), array.tolist()]


def read_digits(tf, read_data_sets, folder):
    results, printed = [], io.StringIO()
    # A seed of the program's own reaches NumPy too.
    for program_seed, options in [(None, {"seed": 3}), (7, {"one_hot": True}), (0, {"seed": 0, "dtype": tf.uint8})]:
        tf.set_random_seed(program_seed)
        with contextlib.redirect_stdout(printed):
            data = read_data_sets(folder, validation_size=3, reshape=program_seed != 0, **options)
        batches = [data.train.next_batch(size) for size in (4, 6, 3, 8, 25)]
        batches += [data.test.next_batch(3, shuffle=False) for _ in range(2)]
        batches.append((data.validation.images, data.validation.labels))
        results.append([[list(map(_plain, batch)) for batch in batches], data.train.epochs_completed, np.random.rand()])
    fake = read_data_sets(folder, fake_data=True, one_hot=True).train
    return [results, printed.getvalue().replace(folder, ""), fake.num_examples, fake.next_batch(1, True)[1]]


def learn_words(tf):
    results = []
    for options in [{}, {"min_frequency": 1}, {"tokenizer_fn": lambda texts: (text.split() for text in texts)}]:
        processor = tf.contrib.learn.preprocessing.VocabularyProcessor(6, **options)
        rows = np.array([*processor.fit_transform(DOCUMENTS), *processor.transform(["an unseen cat's"])])
        results.append([_plain(rows), list(processor.reverse(rows)), len(processor.vocabulary_)])
    return results


def summarize(tf, x):
    """Gives the merged summaries of several selections."""
    picture = tf.reshape(x, [2, 1, 3, 1])
    first = tf.summary.scalar("a loss", tf.reduce_sum(x))
    tf.summary.scalar("a loss", 3)
    for _ in range(2):
        with tf.name_scope("layer"):
            tf.summary.histogram("w:0", x)
    with tf.variable_scope("net"):
        tf.summary.scalar("/rate", 0.5, family="tuning")
    tf.summary.image("picture", picture, 1)
    tf.summary.audio("sound", x, 8000)
    tf.summary.text("note", tf.constant("hello"))
    apart = tf.summary.scalar("apart", 1.0, ["other"])
    merge_all = tf.summary.merge_all
    return [merge_all(), merge_all("other"), merge_all(scope="layer"), tf.summary.merge([first, apart])]


SUMMARIZED = np.float32([[0.5, -1, 0.25], [1, 0, 0.125]])


def describe(summary):
    return [
        [value.tag, value.WhichOneof("value"), value.simple_value, value.histo.sum, value.image.width]
        + [value.audio.length_frames, value.metadata.plugin_data.plugin_name]
        for value in summary.value
    ]


def datasets(tf):
    numbers = tf.data.Dataset.range(7)
    return {
        "batched": numbers.map(lambda n: {"n": n, "pair": (n * 2, n > 2)}).batch(3),
        "repeated": numbers.skip(4).repeat(2).batch(4, drop_remainder=True),
        "padded": tf.data.Dataset.zip((numbers, numbers.map(tf.range))).take(4).padded_batch(2, ([], [None])),
    }


def banana(tf, point):
    return 100 * tf.square(point[0][1] - tf.square(point[0][0])) + tf.square(1 - point[0][0]) + tf.square(point[1])


BANANA_START = [np.float64([-1.2, 1]), np.float64(0.5), np.float64([3])]


def best_paths(tf):
    random = np.random.RandomState(2)
    found = [tf.contrib.crf.viterbi_decode(random.randn(steps, 3), random.randn(3, 3)) for steps in (1, 6)]
    return [[[int(tag) for tag in tags], float(score)] for tags, score in found]


def configure_projector(tf):
    config = tf.contrib.tensorboard.plugins.projector.ProjectorConfig(model_checkpoint_dir="runs")
    words = config.embeddings.add()
    words.tensor_name, words.metadata_path = "net/words:0", 'the "words".tsv'
    words.sprite.image_path = "faces.png"
    words.sprite.single_image_dim.extend([28, 28])
    config.embeddings.add(tensor_path="plain.tsv", tensor_shape=[4, 2])
    return config
