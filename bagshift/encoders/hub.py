"""Finding an encoder's files: settings and safetensors, never code or pickles."""

import hashlib
import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bagshift.display.reporter import Reporter
from bagshift.encoders.cache import cache_folder, short_hash
from bagshift.encoders.recipe import KINDS, Recipe
from bagshift.errors import InputError, some

_EXTRA = ("torch", "transformers", "sentence_transformers", "PIL", "soundfile")
_SUFFIXES = (".json", ".txt", ".model", ".safetensors")
_NAME = re.compile(r"(?P<name>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>\w[\w./-]*))?", re.ASCII)


def choose(
    encoder: str | None, split: str | None, known: Recipe | None, reporter: Reporter
) -> tuple[Recipe, Path]:
    """Return the recipe, and the folder of its encoder. `known` is the model's own recipe."""
    if missing := [module for module in _EXTRA if not find_spec(module)]:
        advice = "install it with `pip install '.[encode]'` in Bagshift's folder"
        cause = f"encoding needs the extra bagshift[encode] (no module {some(missing)}): {advice}"
        raise InputError(cause, "missing_extra")
    name = encoder or (known.encoder if known else "")
    if (folder := Path(name).expanduser()).is_dir():
        name, revision = str(folder.resolve()), _hash_of(folder)
    elif (parts := _NAME.fullmatch(name)) is None:
        advice = "; name the folder that has its files with `encoder`" * (encoder is None)
        raise InputError(f"the encoder {name!r} is no folder, nor a Hugging Face name{advice}")
    else:
        name, wanted = parts["name"], parts["revision"]
        if known and name.casefold() != known.encoder.casefold():
            raise _mismatch(name, known)
        folder = _download(name, wanted or (known.revision if known else "main"), reporter)
        revision = folder.name
    _check(folder, name)
    kind = _kind_of(folder)
    recipe = Recipe(
        name, revision, kind, split or (known.split if known else KINDS[kind].default_split)
    )
    if known and (recipe.revision, recipe.split) != (known.revision, known.split):
        raise _mismatch(recipe, known)
    return known or recipe, folder


def settings(folder: Path, name: str) -> Any:
    """Return one of an encoder's JSON files; an empty object if it has none of that name."""
    try:
        return json.loads((folder / name).read_bytes()) if (folder / name).exists() else {}
    except ValueError as error:
        raise InputError(f"{folder / name}: it is not JSON ({error})", "invalid_encoder") from None


def preprocessing(folder: Path) -> dict[str, Any]:
    nested = settings(folder, "processor_config.json")
    inner = nested.get("image_processor") or nested.get("feature_extractor") or {}
    return dict(settings(folder, "preprocessor_config.json") or inner)


def _mismatch(given: object, known: Recipe) -> InputError:
    cause = f"the bags would come from {given}, but {known} is needed"
    return InputError(f"{cause}: leave out `encoder` and `split`", "wrong_feature_space")


def _download(name: str, revision: str, reporter: Reporter) -> Path:
    """A note in the cache marks a complete download, so that later runs need no network."""
    notes = cache_folder() / "encoders"
    note = notes / short_hash(name.casefold(), revision)
    if note.exists() and any((folder := Path(note.read_text())).glob("*.safetensors")):
        return folder
    from huggingface_hub import hf_hub_download, snapshot_download

    reporter.note(f"Downloading the encoder {name} (revision {revision}) from Hugging Face.")
    patterns = [f"*{suffix}" for suffix in _SUFFIXES]
    try:
        # As in transformers, the settings fix the commit. What has none costs no large download.
        commit = Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
        found = snapshot_download(name, revision=commit, allow_patterns=patterns)
    except Exception as error:  # the hub's client has errors of several families
        cause = f"the encoder {name!r} is no folder, and could not be downloaded"
        raise InputError(f"{cause}: {str(error).partition(chr(10))[0]}", "no_encoder") from error
    notes.mkdir(parents=True, exist_ok=True)
    for alias in (revision, (folder := Path(str(found))).name):
        (notes / short_hash(name.casefold(), alias)).write_text(str(folder))
    return folder


def _hash_of(folder: Path) -> str:
    digests = []
    for path in sorted([*folder.glob("*"), *folder.glob("[!.]*/*")]):
        if path.suffix in _SUFFIXES and path.is_file():
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            digests.append((path.relative_to(folder).as_posix(), digest))
    return short_hash(*digests)


def _check(folder: Path, name: str) -> None:
    modules = settings(folder, "modules.json")
    places = {folder, *(folder / module.get("path", "") for module in modules)}
    pickled = [p for p in places if any(p.glob("*.bin")) and not any(p.glob("*.safetensors"))]
    if pickled or not any(folder.glob("*.safetensors")):
        cause = "its weights are not safetensors, and other formats can run code when loaded"
    elif not all(module.get("type", "").startswith("sentence_transformers.") for module in modules):
        cause = "it has code of its own, which Bagshift does not run"
    elif not settings(folder, "config.json"):
        cause = "it has no config.json, so it is not a model of transformers"
    else:
        return
    raise InputError(f"the encoder {name!r} cannot be used: {cause}", "invalid_encoder")


def _kind_of(folder: Path) -> str:
    found = preprocessing(folder)
    return "sound" if "sampling_rate" in found else "images" if "image_mean" in found else "text"
