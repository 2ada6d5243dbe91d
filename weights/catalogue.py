"""The pretrained models that load by name: from Hugging Face, or shipped beside this file."""

from dataclasses import dataclass, replace
from pathlib import Path

_NETWORK = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class HubModel:
    """One commit of a Hugging Face repository. Pinning it lets cache keys be known without a network."""

    repository: str
    revision: str
    files: tuple[str, ...] = _NETWORK

    def __str__(self) -> str:
        return f"{self.repository}@{self.revision}"


_TOKENIZER = ("tokenizer_config.json", "special_tokens_map.json")
_SIGLIP_FILES = (*_NETWORK, *_TOKENIZER, "spiece.model", "tokenizer.json")
_WAV2VEC2_FILES = (*_NETWORK, *_TOKENIZER, "preprocessor_config.json", "vocab.json")
_WHISPER_FILES = (*_NETWORK, *_TOKENIZER, "generation_config.json", "preprocessor_config.json", "tokenizer.json")

DETR = HubModel("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")
SIGLIP = HubModel("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", _SIGLIP_FILES)
SIGLIP2 = HubModel(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    (*_NETWORK, *_TOKENIZER, "tokenizer.json"),
)
WAV2VEC2 = HubModel("facebook/wav2vec2-base-960h", "22aad52d435eb6dbaf354bdad9b0da84ce7d6156", _WAV2VEC2_FILES)
ROBERTA = HubModel("FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b")
ROBERTA_TOKENIZER = replace(ROBERTA, files=("tokenizer.json",))
MINILM = HubModel(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", (*_NETWORK, "tokenizer.json")
)

BRIDGES = {space: Path(__file__).with_name(f"stbridge-{space}.safetensors") for space in ("siglip", "roberta")}
PARSER = Path(__file__).with_name("parser.safetensors")

SAM2 = {
    "sam2.1-tiny": HubModel("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"),
    "sam2.1-small": HubModel("facebook/sam2.1-hiera-small", "ee5bba1d82bb8749febdf90f45e84b687142ba03"),
    "sam2.1-base-plus": HubModel("facebook/sam2.1-hiera-base-plus", "b7320756a13354e7530a63935656d35b2f91a290"),
    "sam2.1-large": HubModel("facebook/sam2.1-hiera-large", "665f8e2ad61cf5f53d65644ff27c8ee525124610"),
}

_SMOLVLM_FILES = (*_NETWORK, "tokenizer.json")
SMOLVLM = {
    "smolvlm2-500m": HubModel(
        "HuggingFaceTB/SmolVLM2-500M-Video-Instruct", "4cde9d208e19519c36917aa170fffc7e381aa0ad", _SMOLVLM_FILES
    ),
    "smolvlm2-256m": HubModel(
        "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", "9cda5c165b28c68a52e9bb542d2b89f0f6963709", _SMOLVLM_FILES
    ),
}

WHISPER = {
    "whisper-tiny": HubModel("openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af", _WHISPER_FILES),
    "whisper-tiny.en": HubModel("openai/whisper-tiny.en", "87c7102498dcde7456f24cfd30239ca606ed9063", _WHISPER_FILES),
    "whisper-base": HubModel("openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb", _WHISPER_FILES),
    "whisper-base.en": HubModel("openai/whisper-base.en", "911407f4214e0e1d82085af863093ec0b66f9cd6", _WHISPER_FILES),
    "whisper-small": HubModel("openai/whisper-small", "973afd24965f72e36ca33b3055d56a652f456b4d", _WHISPER_FILES),
    "whisper-small.en": HubModel("openai/whisper-small.en", "e8727524f962ee844a7319d92be39ac1bd25655a", _WHISPER_FILES),
    "whisper-large-v3-turbo": HubModel(
        "openai/whisper-large-v3-turbo", "41f01f3fe87f28c78e2fbf8b568835947dd65ed9", _WHISPER_FILES
    ),
}
