"""A scene in a form that can travel to a worker: one of Sionna's by name, or a user's own with its meshes."""

import posixpath
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree import ElementTree

from ranpilot.city.catalog import SCENES
from ranpilot.errors import InputError, suggest
from ranpilot.storage.digests import digest, sha256
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace

MAIN_FILE = "scene.xml"
MAX_XML_BYTES, MAX_MESH_BYTES = 1 << 26, 1 << 30


@dataclass(frozen=True)
class CityScene:
    """A 3D scene."""

    name: str
    """The name of a built-in scene, or the path of the user's file."""
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    """The content of the user's XML file and of each mesh, by file name. A built-in scene has none."""

    @cached_property
    def key(self) -> str:
        """A digest of the scene's content."""
        return digest({name: sha256(content) for name, content in self.files.items()} or self.name)


def _with_meshes(root: ElementTree.Element, source: Location) -> dict[str, bytes]:
    """Return the scene's files, with each mesh renamed so that all of them can lie in one folder."""
    folder, names = posixpath.dirname(source.url), dict[str, str]()
    found, room = dict[str, bytes](), MAX_MESH_BYTES
    for item in root.iterfind(".//string[@name='filename']"):
        given = item.get("value", "").replace("\\", "/")
        if given not in names:
            names[given] = f"{len(names)}{posixpath.splitext(given)[1]}"
            mesh = Location(posixpath.join(folder, given), source.options)
            if mesh.kind() != "file":
                raise InputError(f"{source}: its mesh {given!r} is missing; put it at {mesh}")
            found[names[given]] = mesh.read_input(room)
            room -= len(found[names[given]])
        item.set("value", names[given])
    return found | {MAIN_FILE: ElementTree.tostring(root)}


def open_scene(workspace: Workspace, name_or_path: str) -> CityScene:
    """Return a built-in scene by its name, or read a Mitsuba XML file and its meshes."""
    if (name := name_or_path.casefold().replace("-", "_")) in SCENES:
        return CityScene(name)
    source = workspace.locate(name_or_path)
    if not source.exists():
        raise InputError(f"{name_or_path}: no such file or built-in scene; {suggest(name_or_path, SCENES)}")
    try:
        root = ElementTree.fromstring(source.read_input(MAX_XML_BYTES))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{source}: not valid XML ({error}); give the scene's Mitsuba XML file") from None
    if root.tag != "scene":
        raise InputError(f"{source}: its root element is <{root.tag}>, and a Mitsuba scene's is <scene>")
    if root.find(".//include") is not None:
        raise InputError(f"{source}: <include> is not supported; export the scene as one XML file")
    return CityScene(str(source), _with_meshes(root, source))
