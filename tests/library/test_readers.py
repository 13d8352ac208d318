"""The MNIST reader and the vocabulary."""

import functools
import http.server
import json
import threading
from pathlib import Path

import numpy as np
import pytest

from migrator.support.library.mnist import load_dataset, read_data_sets
from migrator.support.library.vocabulary import VocabularyProcessor
from tests.library import programs


@pytest.fixture
def digits(tmp_path):
    folder = tmp_path / "digits"
    folder.mkdir()
    programs.write_digits(folder)
    return folder


@pytest.fixture
def mirror(digits, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=digits)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_batches_and_numpy_draws(v1, recorded, digits):
    read = v1.examples.tutorials.mnist.input_data.read_data_sets
    assert json.loads(json.dumps(programs.read_digits(v1, read, str(digits)))) == recorded["digits"]


def test_missing_files_are_downloaded_once(digits, mirror, tmp_path, capsys):
    for downloads in (4, 0):
        read_data_sets(str(tmp_path / "new/folder"), validation_size=3, source_url=mirror)
        assert capsys.readouterr().out.count("Successfully downloaded") == downloads
    copies = {path.name: path.read_bytes() for path in (tmp_path / "new/folder").iterdir()}
    assert copies == {path.name: path.read_bytes() for path in digits.iterdir()}


def test_failed_download_leaves_no_file(mirror, tmp_path):
    with pytest.raises(OSError, match="404"):
        read_data_sets(str(tmp_path / "new"), source_url=mirror + "nowhere/")
    assert not list((tmp_path / "new").iterdir())


def test_wrong_file_raises(digits):
    (digits / "train-labels-idx1-ubyte.gz").write_bytes((digits / "train-images-idx3-ubyte.gz").read_bytes())
    with pytest.raises(ValueError, match="magic"):
        read_data_sets(str(digits))


def test_load_dataset_reads_its_usual_folder_and_sets_5000_aside(digits, monkeypatch):
    monkeypatch.chdir(digits.rename(digits.with_name("MNIST-data")).parent)
    with pytest.raises(ValueError, match="between 0 and 13, not 5000"):
        load_dataset("mnist")


def test_words(v1, recorded):
    assert programs.learn_words(v1) == recorded["words"]


def test_vocabulary_saved_by_either_version_is_restored(recorded, tmp_path):
    VocabularyProcessor(6).fit(programs.DOCUMENTS).save(tmp_path / "new")
    for path in (tmp_path / "new", Path(__file__).parent / "recorded/vocabulary.pickle"):
        rows = np.array(list(VocabularyProcessor.restore(path).transform(programs.DOCUMENTS)))
        assert rows.tolist() == recorded["words"][0][0][1][:-1]
