import io
import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

from lightning_da import Files, InputError
from lightning_da.data.benchmarks.feature_files import read_feature_file
from lightning_da.inputs.contents import Layout
from tests.inputs.support import read, read_text

X = np.arange(15.0).reshape(5, 3)
Y = np.array([1, 5, 9, 5, 1])
WORDS = ["oak", "érable", "oak", "elm", "elm"]


def save_v73(path, variables):
    """In MATLAB's own layout: transposed, after a 512-byte preamble."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def store(name, value):
            if scipy.sparse.issparse(value):
                node, value = file.create_group(name), value.tocsc()
                node.update(data=value.data, ir=value.indices.astype("u8"), jc=value.indptr.astype("u8"))
                node.attrs["MATLAB_sparse"], kind = np.uint64(value.shape[0]), "double"
            elif isinstance(value, str):
                node, kind = file.create_dataset(name, data=np.array([[ord(c)] for c in value], "u2")), "char"
            elif value.dtype == object:
                links = [[store(f"#refs#/{name}{i}", item).ref for i, item in enumerate(value)]]
                node, kind = file.create_dataset(name, data=links, dtype=h5py.ref_dtype), "cell"
            else:
                node, kind = file.create_dataset(name, data=np.atleast_2d(value).T), "double"
            node.attrs["MATLAB_class"] = np.bytes_(kind)
            return node

        for name, value in variables.items():
            store(name, value)


MATLAB = {
    "surf": {"fts": X.astype("u1"), "labels": Y[:, None]},
    "pooled": {"resnet50_features": X[:, :, None, None], "labels": Y[None]},
    "samples in columns": {"fea": X.T, "gnd": Y.astype(float)},
    "sparse": {"features": scipy.sparse.csc_array(X), "label": scipy.sparse.csc_array(Y[:, None] * 1.0)},
    "sparse in columns": {"X": scipy.sparse.csc_array(X.T), "Y": Y},
    "unknown names": {"spectra": X, "grade": Y},
}


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
class TestMatlab:
    @pytest.mark.parametrize("convention", MATLAB)
    def test_conventions(self, save, convention):
        save("t.mat", MATLAB[convention])
        contents = read("t.mat")
        assert (contents.rows.tolist(), contents.labels.tolist()) == (X.tolist(), Y.tolist())

    def test_text_labels(self, save):
        save("t.mat", {"X": X, "y": np.array(WORDS, object)})
        assert read("t.mat").labels.tolist() == WORDS

    @pytest.mark.parametrize("names", [("X_src", "Y_src", "X_tar", "Y_tar"), ("Xs", "Ys", "Xt", "Yt")])
    @pytest.mark.parametrize("labelled", [True, False])
    def test_both_domains(self, save, names, labelled):
        save("t.mat", dict(zip(names[: 3 + labelled], (X.T, Y, -X[:4].T, Y[:4]), strict=False)))
        data = Files("t.mat").datamodule()
        assert data.source_domains[0].rows.tolist() == X.tolist()
        assert data.target_domain.rows.tolist() == (-X[:4]).tolist()
        assert np.array_equal(data.target_domain.labels, Y[:4] if labelled else None)

    def test_a_square_matrix_is_not_guessed(self, save):
        save("t.mat", {"X": X[:3], "y": Y[:3]})
        with pytest.raises(InputError, match=r"data.samples_in=rows"):
            read("t.mat")
        assert read("t.mat", samples_in="columns").rows.tolist() == X[:3].T.tolist()

    def test_a_choice_of_variables_is_the_users(self, save):
        save("t.mat", {"raw": X, "smooth": X + 1, "grade": Y, "batch": Y * 0})
        with pytest.raises(InputError, match=r"Several variables.*data.variable=NAME.*smooth \(5, 3\)"):
            read("t.mat")
        with pytest.raises(InputError, match=r"Several variables.*data.label=NAME"):
            read("t.mat", variable="smooth")
        contents = read("t.mat", variable="smooth", label="grade")
        assert (contents.rows.tolist(), contents.labels.tolist()) == ((X + 1).tolist(), Y.tolist())

    def test_a_sparse_matrix_too_large_to_be_dense(self, save):
        save("t.mat", {"X": scipy.sparse.csc_array(([1.0], ([0], [0])), (10**7, 10**3)), "y": Y})
        with pytest.raises(InputError, match="too large"):
            read("t.mat")


def test_a_struct_and_one_hot_labels():
    scipy.io.savemat("t.mat", {"lab": {"X": X, "y": np.eye(3)[Y // 4]}})
    contents = read("t.mat")
    assert (contents.rows.tolist(), contents.labels.tolist()) == (X.tolist(), [0, 1, 2, 1, 0])


def _v5_with_object(path):
    def element(kind, data):
        return np.array([kind, len(data)], "<u4").tobytes() + data + bytes(-len(data) % 8)

    def stored(variables):
        scipy.io.savemat(buffer := io.BytesIO(), variables)
        return buffer.getvalue()

    parts = [element(6, np.array([17, 0], "<u4").tobytes())]  # 17 is the class of opaque objects
    parts += [element(1, text) for text in (b"labels", b"MCOS", b"categorical")]
    Path(path).write_bytes(stored({"X": X}) + element(14, b"".join(parts) + stored({"a": np.ones(6, "u4")})[128:]))


def _v73_with_object(path):
    save_v73(path, {"X": X, "labels": np.ones(5, "u4")})
    with h5py.File(path, "a") as file:
        file["labels"].attrs["MATLAB_class"] = np.bytes_("categorical")


@pytest.mark.parametrize("save", [_v5_with_object, _v73_with_object])
def test_labels_that_only_matlab_can_decode(save):
    save("t.mat")
    with pytest.raises(InputError, match=r"labels is a MATLAB object.*double\(labels\)"):
        read("t.mat")
    target = read("t.mat", labels="optional", like=Layout(3))
    assert (target.rows.tolist(), target.labels) == (X.tolist(), None)
    assert "not scored" in target.notes[0]


def test_hdf5_data_kept_in_another_file_is_not_read():
    X.tofile("other.bin")
    with h5py.File("t.mat", "w") as file:
        file.create_dataset("X", X.shape, X.dtype, external=[("other.bin", 0, X.nbytes)])
    with pytest.raises(InputError, match="in another file"):
        read("t.mat", labels="optional")


def test_npz_with_class_names_ids_and_column_names():
    np.savez("t.npz", X=X, y=Y // 4, classes=["a", "b", "c"], files=list("vwxyz"), columns=["p", "q", "r"])
    domain = read_feature_file(Path("t.npz"), "t")
    assert (domain.labels.tolist(), domain.ids.tolist()) == (list("abcba"), list("vwxyz"))
    assert read("t.npz", like=Layout(2, ["R", "p"])).rows.tolist() == X[:, [2, 0]].tolist()


def test_npz_without_names_and_sparse_npz():
    np.savez("t.npz", X, Y)
    assert read("t.npz").labels.tolist() == Y.tolist()
    scipy.sparse.save_npz("t.npz", scipy.sparse.csr_array(X))
    assert read("t.npz", labels="optional").rows.tolist() == X.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"source": "x.npy", "source_labels": "y.npy"},
        {"source": "x.npy", "source_labels": "y.csv"},
        {"source": "x.npy", "label": "y.npy"},
        {"source": "xy.npy", "label": -1},
    ],
)
def test_npy_stays_on_disk(options):
    for name, array in (("x", X), ("y", Y), ("xy", np.column_stack([X, Y])), ("new", X + 1)):
        np.save(name, array)
    np.savetxt("y.csv", Y, header="grade", comments="")
    data = Files(target="new.npy", **options).datamodule()
    source, target = data.source_domains[0], data.target_domain
    assert isinstance(source.rows, np.memmap)
    assert isinstance(target.rows, np.memmap)
    assert (source.rows.tolist(), source.labels.tolist(), target.labels) == (X.tolist(), Y.tolist(), None)


def test_faults_in_npy():
    np.save("t.npy", np.where(X == 7, np.nan, X).astype("f2"))
    with pytest.raises(InputError, match=r"data.source_labels=FILE"):
        read("t.npy")
    with pytest.raises(InputError, match=r"t.npy, row 3, column 2: the value is missing"):
        read("t.npy", labels="optional")
    with pytest.raises(InputError, match="3 features a row, but the source has 4"):
        read("t.npy", labels="optional", like=Layout(4))
    np.save("t.npy", np.where(X == 7, np.inf, X).astype("f2"))
    with pytest.raises(InputError, match="row 3, column 2: inf"):
        read("t.npy", labels="optional", allow_missing=True)


class _Touch:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize("name", ["t.npy", "t.npz", "t.pkl", "renamed.npy", "renamed.npz"])
def test_nothing_is_unpickled(name):
    objects = np.array([_Touch()] * 5)
    np.save("t.npy", objects)
    np.savez("t.npz", X=X, y=objects)
    for other in ("t.pkl", "renamed.npy", "renamed.npz"):
        Path(other).write_bytes(pickle.dumps(_Touch()))
    with pytest.raises(InputError, match="cannot be read" if "renamed" in name else "pickle"):
        read(name)
    assert not Path("unpickled").exists()


def test_a_declared_size_is_refused_before_it_is_allocated():
    with zipfile.ZipFile("t.npz", "w") as archive, archive.open("X.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**4)})
    with pytest.raises(InputError, match="too large: about 100,000,000,000 values"):
        read("t.npz")
    with pytest.raises(InputError, match="2,000,000,000 columns"):
        read_text("1 2000000000:1\n", "t.svm")


@pytest.mark.parametrize("name", ["t.npy", "t.npz", "t.mat", "v73.mat", "t.xlsx", "t.parquet"])
def test_a_cut_off_file_is_refused(name, frames):
    {
        "t.npy": lambda: np.save(name, X),
        "t.npz": lambda: np.savez(name, X=X, y=Y),
        "t.mat": lambda: scipy.io.savemat(name, {"X": X, "y": Y}),
        "v73.mat": lambda: save_v73(name, {"X": X, "y": Y}),
        "t.xlsx": lambda: frames[0].to_excel(name),
        "t.parquet": lambda: frames[0].to_parquet(name),
    }[name]()
    Path(name).write_bytes(Path(name).read_bytes()[:-30])
    with pytest.raises(InputError, match=f"{name} cannot be read as"):
        read(name)


@pytest.mark.parametrize("zero_based", [True, False])
def test_svmlight_as_scikit_learn_writes_it(zero_based):
    dump_svmlight_file(X, Y, "t.txt", zero_based=zero_based, comment="Made at 12:30:00")
    source = read("t.txt")
    assert (source.rows.tolist(), source.labels.tolist()) == (X.tolist(), Y.tolist())
    target = read_text(f"{2 - zero_based}:7\n", "new.txt", like=source.layout, labels="optional")
    assert (target.rows.tolist(), target.labels) == ([[0, 7, 0]], None)


@pytest.mark.parametrize(
    ("line", "message"),
    [("1 1:2 2:x", 'row 3, column 2: "2:x"'), ("1 2:1 1:1", "row 3: .*sorted"), ("1 2:nan", "row 3, column 2")],
)
def test_a_bad_svmlight_line_is_named(line, message):
    with pytest.raises(InputError, match=message):
        read_text(f"+1 1:1 2:2\n\n{line}\n", "t.dat")


def test_the_gas_sensor_files(real_data):
    path = real_data("samples/gas_sensor_drift/batch1.dat")
    contents, lines = read(path), [line.split() for line in path.read_text().splitlines()]
    assert contents.labels.tolist() == [int(line[0].split(";")[0]) for line in lines]
    assert contents.rows.tolist() == [[float(pair.split(":")[1]) for pair in line[1:]] for line in lines]


def test_the_same_digits_from_both_matlab_versions(real_data):
    old, new = (Files(real_data(f"samples/{name}.mat")) for name in ("MNIST_vs_USPS", "USPS_vs_MNIST_v73"))
    for first, second, count in (("source", "target", 2000), ("target", "source", 1800)):
        assert old.domain(first).rows.shape == (count, 256)
        np.testing.assert_allclose(old.domain(first).rows, new.domain(second).rows)
        np.testing.assert_array_equal(old.domain(first).labels, new.domain(second).labels)


@pytest.mark.parametrize(
    ("path", "variable", "shape"),
    [
        ("samples/office-D-resnet50-noft.mat", "resnet50_features", (498, 2048)),
        ("office_caltech10/surf/dslr_SURF_L10.mat", "fts", (157, 800)),
        ("office_caltech10/decaf6/dslr.mat", "feas", (157, 4096)),
    ],
)
def test_published_feature_files(real_data, path, variable, shape):
    contents, stored = read(real_data(path)), scipy.io.loadmat(real_data(path))
    np.testing.assert_array_equal(contents.rows, stored[variable].reshape(shape))
    np.testing.assert_array_equal(contents.labels, stored["labels"].ravel())


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
@pytest.mark.parametrize("axis", [0, -1])
def test_trials_on_the_first_or_last_axis(save, axis):
    trials = np.arange(30.0).reshape(5, 3, 2)
    save("t.mat", {"X": np.moveaxis(trials, 0, axis), "y": Y[None]})
    source = read("t.mat")
    assert (source.rows.tolist(), source.labels.tolist()) == (trials.reshape(5, 6).tolist(), Y.tolist())
    save("t.mat", {"X": np.moveaxis(trials[:4], 0, axis)})
    assert read("t.mat", like=source.layout, labels="optional").rows.tolist() == source.rows[:4].tolist()


def test_trials_that_could_be_on_either_axis_are_not_guessed():
    trials = np.arange(50.0).reshape(5, 2, 5)
    scipy.io.savemat("t.mat", {"X": trials, "y": Y})
    with pytest.raises(InputError, match=r"first or the last axis.*data.samples_in=rows"):
        read("t.mat")
    assert read("t.mat", samples_in="rows").rows[1].tolist() == trials[1].ravel().tolist()
    assert read("t.mat", samples_in="columns").rows[1].tolist() == trials[..., 1].ravel().tolist()
