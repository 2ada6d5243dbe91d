"""Getting models from Hugging Face. Only safetensors are fetched, so no file can run code."""

from pathlib import Path

import huggingface_hub  # it loads its HTTP client only on first use, which a cached run never comes to

from sayseg.errors import SaysegError
from sayseg.weights.catalogue import HubModel
from sayseg.weights.store import home


def local_folder(model: HubModel) -> Path | None:
    """Return where all the model's files are on this machine, if they are."""
    if all((_folder_in(home(), model) / name).is_file() for name in model.files):
        return _folder_in(home(), model)
    look_up = huggingface_hub.try_to_load_from_cache
    cached = [look_up(model.repository, name, revision=model.revision) for name in model.files]
    return Path(str(cached[0])).parent if all(isinstance(file, str) for file in cached) else None


def folder(model: HubModel) -> Path:
    """Return where the model's files are. The network is used only if some are missing."""
    return local_folder(model) or download(model)


def download(model: HubModel, store: Path | None = None) -> Path:
    """Download into Hugging Face's own cache, or as plain files into a weights folder."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HTTPError  # type: ignore[attr-defined]  # of whichever client it uses

    target = store and _folder_in(store, model)
    try:
        files = [hf_hub_download(model.repository, n, revision=model.revision, local_dir=target) for n in model.files]
    except (OSError, HTTPError, RuntimeError) as error:  # the last is how its Xet client fails
        raise SaysegError(f"cannot download {model.repository} from Hugging Face: {error}") from error
    return Path(files[0]).parent


def _folder_in(store: Path, model: HubModel) -> Path:
    return store / model.repository.replace("/", "--") / model.revision
