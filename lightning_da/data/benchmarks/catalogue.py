"""The benchmarks: their domains, and where their published files are."""

from dataclasses import dataclass, field

_CDEM = "https://raw.githubusercontent.com/yuntaodu/CDEM/dffff61511c39b7315cc995798318c2fd60afa14/data"
_CMMS = "https://raw.githubusercontent.com/LeiTian-qj/CMMS/1c7c45b858bd400b25c132d178c8e2f603074afc/data"
_PYKALE = "https://raw.githubusercontent.com/pykale/data/f5bb59f4d837a0acd17aa9ba51b9634f194f4095/images/office"


@dataclass(frozen=True)
class RemoteFile:
    url: str
    blob_id: str
    """Git's checksum: the SHA-1 of ``blob <size>\\0`` and the bytes."""

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]


@dataclass(frozen=True)
class ImageSource:
    """Where one domain's images are."""

    folders: tuple[str, ...]
    """They lie in ``<data root>/<one of these>/images/``. A download goes under the last."""
    remote: RemoteFile | None = None
    list_file: str | None = None
    classes: tuple[str, ...] = ()
    """The class folders to keep; by default all."""


@dataclass(frozen=True)
class BenchmarkEntry:
    folder: str
    """Files lie in ``<data root>/<folder>/<features>/``."""
    domains: tuple[str, ...]
    files: dict[str, dict[str, RemoteFile]]
    """The published files, by features and then by domain."""
    task_order: tuple[tuple[str, str], ...] = field(default=())
    """The order of the literature's tables, where it is not every source with every target in turn."""
    images: dict[str, ImageSource] = field(default_factory=dict)


def _files(pattern: str, **parts: tuple[str, str]) -> dict[str, RemoteFile]:
    return {domain: RemoteFile(pattern.format(part), blob_id) for domain, (part, blob_id) in parts.items()}


_OFFICE_ORDER = (
    ("amazon", "webcam"),
    ("dslr", "webcam"),
    ("webcam", "dslr"),
    ("amazon", "dslr"),
    ("dslr", "amazon"),
    ("webcam", "amazon"),
)
_OFFICE_CALTECH_FILES = {
    "surf": _files(
        _CMMS + "/Office-Caltech10/{}_SURF_L10.mat",
        amazon=("amazon", "f7b9f80031fca5169388f05346ba7ac279280968"),
        caltech=("Caltech10", "c722e73ad53f8480bdf8bfe8447c4c91b82752fb"),
        dslr=("dslr", "944902f10891e355beed167f54d14c345453e38b"),
        webcam=("webcam", "81bb7794911595f6c452b9ae7749fb5c4fba57b4"),
    ),
    "decaf6": _files(
        _CDEM + "/Office10_decaf6/{}.mat",
        amazon=("amazon", "79a03a3befed86b5c02b8796a9054e7f9fd07af8"),
        caltech=("caltech", "0cbd7bfef812fc7d8275f1874eac53d6e703e27e"),
        dslr=("dslr", "17056093870aa4613eb9be2e2304deedaca721b2"),
        webcam=("webcam", "8a97157cd79b2dc35d998ad332cdd34f4f856d14"),
    ),
}
_OFFICE_ARCHIVES = _files(
    _PYKALE + "/{}.zip",
    amazon=("amazon", "9ab7adf9e31478fab0b2e675cf627ab7e2e55f2b"),
    dslr=("dslr", "5f0453108d866c083fc36bc69491f01cc6fa3d6b"),
    webcam=("webcam", "1da96979eb196c0aacb416b8a2902fb0ec8a504f"),
)
_CALTECH_ARCHIVE = RemoteFile(_PYKALE + "/caltech.zip", "5512b08469d3ba6255581b7904caa987492bdf27")
_TEN_CLASSES = (
    *("back_pack", "bike", "calculator", "headphones", "keyboard"),
    *("laptop_computer", "monitor", "mouse", "mug", "projector"),
)
_OFFICE_CALTECH_IMAGES = {
    "caltech": ImageSource(("office_caltech10",), _CALTECH_ARCHIVE, classes=_TEN_CLASSES),
    **{
        domain: ImageSource(("office_caltech10", "office31"), archive, classes=_TEN_CLASSES)
        for domain, archive in _OFFICE_ARCHIVES.items()
    },
}

BENCHMARKS = {
    "office31": BenchmarkEntry(
        "office31",
        ("amazon", "dslr", "webcam"),
        {
            "resnet50": _files(
                _CDEM + "/Office31/office-{}-resnet50-noft.mat",
                amazon=("A", "82533b02215548fef9f5490cd8d4e708d6c77f08"),
                dslr=("D", "a26affda86d065cb047dcea4292238323b6aa6d4"),
                webcam=("W", "f0401b23c70cebac58b2823614342d501f4eb371"),
            )
        },
        _OFFICE_ORDER,
        {domain: ImageSource(("office31",), archive) for domain, archive in _OFFICE_ARCHIVES.items()},
    ),
    "office10": BenchmarkEntry(
        "office_caltech10", ("amazon", "dslr", "webcam"), _OFFICE_CALTECH_FILES, _OFFICE_ORDER, _OFFICE_CALTECH_IMAGES
    ),
    "office_caltech10": BenchmarkEntry(
        "office_caltech10",
        ("caltech", "amazon", "webcam", "dslr"),
        _OFFICE_CALTECH_FILES,
        images=_OFFICE_CALTECH_IMAGES,
    ),
    "imageclef": BenchmarkEntry(
        "imageclef",
        ("caltech", "imagenet", "pascal"),
        {
            "resnet50": _files(
                _CDEM + "/image_CLEF/imageclef-{}-resnet50-noft.mat",
                caltech=("c", "1efd7571cac1494abf98ca07f2b9c03a16e44dd5"),
                imagenet=("i", "70f3893e19e35d1bf0adc95dd8dad1f8f2f3d246"),
                pascal=("p", "31e0f7bf95a3692e108671dbc9f1c24cc8618e2c"),
            )
        },
        images={
            domain: ImageSource(("imageclef",), list_file=f"{domain[0]}List.txt")
            for domain in ("caltech", "imagenet", "pascal")
        },
    ),
}
