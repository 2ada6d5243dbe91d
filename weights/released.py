"""The checkpoints that ReferFormer's and AOT's authors, and the 2022 challenge's winners, released on Google Drive."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Released:
    name: str
    architecture: str
    """As inferred from the file's keys."""
    training: str
    drive_id: str
    long_term: bool = False
    """Whether it is an AOT whose long-term memory grows. Its keys do not say."""

    @property
    def page(self) -> str:
        return f"https://drive.google.com/file/d/{self.drive_id}/view"


_TRAINING = {
    "": "RefCOCO, then Ref-YouTube-VOS",
    "-scratch": "Ref-YouTube-VOS alone",
    "-joint": "Ref-YouTube-VOS and RefCOCO jointly",
    "-a2d": "RefCOCO, then A2D-Sentences",
    "-a2d-scratch": "A2D-Sentences alone",
    "-refcoco": "RefCOCO alone",
    "-2022": "fine-tuned by the 2022 winners",
    "-2022-base": "the authors', as the 2022 winners had it",
}
_AOT_LAYERS = {"t": 1, "s": 2}


def _referformer(backbone: str, suffix: str, drive_id: str) -> Released:
    return Released(f"referformer-{backbone}{suffix}", f"ReferFormer {backbone}", _TRAINING[suffix], drive_id)


def _aot(family: str, variant: str, on_videos: str, on_pictures: str) -> list[Released]:
    """The variants named by one letter are MobileNets. Those named by a backbone are of size L."""
    name, long_term = f"{family.lower()}-{variant}", variant not in ("t", "s", "b")
    architecture = f"{family} {variant if len(variant) > 1 else 'mobilenet'} x{_AOT_LAYERS.get(variant, 3)}"
    return [
        Released(name, architecture, "pictures, then YouTube-VOS and DAVIS", on_videos, long_term),
        Released(f"{name}-pre", architecture, "pictures alone", on_pictures, long_term),
    ]


_REFERFORMERS = [
    _referformer("resnet50", "", "1TBykzTRiOEbpM2YEYnDICyqjwkvlD2cR"),
    _referformer("resnet101", "", "1QJU8HC8xk_3gMcj-Yi4vkUHaeHeP8n82"),
    _referformer("swin-t", "", "1AOHK6Qp8T0rUzgHT9twvWn4oGLS5MnuS"),
    _referformer("swin-l", "", "103N96BbQnT9P57aGx7TCsZVyGr3ejFdl"),
    _referformer("video-swin-t", "-scratch", "14X_YysCXv13LzLoWy9ViIn623KQ-ol51"),
    _referformer("video-swin-t", "", "1vkG8nyUue9XOnScUMKo__khhxvuJP9R6"),
    _referformer("video-swin-s", "", "1R0C5hYck6OwKko9tXOpIQ02SuE4mb1xj"),
    _referformer("video-swin-b", "", "1_dS8hyZJFdijvsDVmoVcHjWhRE6sAXvS"),
    _referformer("resnet50", "-joint", "1GAzI9zLEQKxp5KQHu1FOuqlw5PwAhMey"),
    _referformer("resnet101", "-joint", "1R4PThhYGqaanm3h46gygQ6strHVJBpn5"),
    _referformer("swin-l", "-joint", "1_nGi5JjlRcOUI8kXXduOE5iv0apnSXgR"),
    _referformer("video-swin-t", "-joint", "1gPVVdAuX_0-H2McPPJYX6HldGQtekD8b"),
    _referformer("video-swin-s", "-joint", "1zm9URDfL19xi5LN9vCM2c58-W-A5RCz_"),
    _referformer("video-swin-b", "-joint", "183AJLTtzwL15r-hhG9hUFrK5tfq37BH1"),
    _referformer("video-swin-t", "-a2d-scratch", "1lK3Hulc8K6croRTrzJmz8QMhndQYDzsf"),
    _referformer("video-swin-t", "-a2d", "1b56oyvJZTY70ztCgDhD5vBG7fZohqzYE"),
    _referformer("video-swin-s", "-a2d", "1edp5ZjCr4OG-8E9Co2_UgknoKMWUCB5y"),
    _referformer("video-swin-b", "-a2d", "11UdnixY1ZQLpFqEq3_mdM4ELXGhrG7YD"),
    _referformer("resnet50", "-refcoco", "1zFBTmWhHQn_QxN84hpT-fA0C5TzZUAZK"),
    _referformer("resnet101", "-refcoco", "1FKIdXM9UEHSn93Xhbqi2hYBktDRMBsLr"),
    _referformer("swin-t", "-refcoco", "1TcGsseTVftkpdw_glFOwG-Zvg3NMEPuw"),
    _referformer("swin-l", "-refcoco", "1pM7mBgvHtI_XNbfkX5eKT4jsUaLL3Qa4"),
    _referformer("video-swin-t", "-refcoco", "1qaEuOocLOZoj89unhZP3oN708ofmqopS"),
    _referformer("video-swin-s", "-refcoco", "1SHzlzxE-KQeoGoYucdnPZtw_uz2ymgxn"),
    _referformer("video-swin-b", "-refcoco", "1gbyknvuOiKpxK1kljxFnt1k5Jxp3R1jv"),
    _referformer("video-swin-b", "-2022", "18a96TEj8yY3Nb0Xf5WFLKmxPaazaFQ02"),
    _referformer("video-swin-b", "-2022-base", "19XO5VoR6qTE3VNLF-IjYzabL-2tb9E14"),
    _referformer("swin-l", "-2022-base", "1JeppEr8m0O9844xncSfSZrYE_NH8oXb7"),
]
_AOTS = [
    *_aot("AOT", "t", "1owPmwV4owd_ll6GuilzklqTyAd0ZvbCu", "1_513h8Hok9ySQPMs_dHgX5sPexUhyCmy"),
    *_aot("AOT", "s", "1beU5E6Mdnr_pPrgjWvdWurKAIwJSz1xf", "1QUP0-VED-lOF1oX_ppYWnXyBjvUzJJB7"),
    *_aot("AOT", "b", "1hH-GOn4GAxHkV8ARcQzsUy8Ax6ndot-A", "11Bx8n_INAha1IdpHjueGpf7BrKmCJDvK"),
    *_aot("AOT", "l", "1L1N2hkSPqrwGgnW9GyFHuG59_EYYfTG4", "1WL6QCsYeT7Bt-Gain9ZIrNNXpR2Hgh29"),
    *_aot("AOT", "resnet50", "1qJDYn3Ibpquu4ffYoQmVjg1YCbr2JQep", "1hS4JIvOXeqvbs-CokwV6PwZV-EvzE6x8"),
    *_aot("AOT", "swin-b", "192jCGQZdnuTsvX-CVra-KVZl2q1ZR0vW", "1LlhKQiXD8JyZGGs3hZiNzcaCLqyvL9tj"),
    *_aot("DeAOT", "t", "1ThWIZQS03cYWx1EKNN8MIMnJS5eRowzr", "11C1ZBoFpL3ztKtINS8qqwPSldfYXexFK"),
    *_aot("DeAOT", "s", "1YwIAV5tBtn5spSFxKLBQBEQGwPHyQlHi", "1uUidrWVoaP9A5B5-EzQLbielUnRLRF3j"),
    *_aot("DeAOT", "b", "1BHxsonnvJXylqHlZ1zJHHc-ymKyq-CFf", "1bEQr6vIgQMVITrSOtxWTMgycKpS0cor9"),
    *_aot("DeAOT", "l", "18elNz_wi9JyVBcIUYKhRdL08MA-FqHD5", "1_vBL4KJlmBy0oBE4YFDOvsYL1ZtpEL32"),
    *_aot("DeAOT", "resnet50", "1QoChMkTVxdYZ_eBlZhK2acq9KMQZccPJ", "1sTRQ1g0WCpqVCdavv7uJiZNkXunBt3-R"),
    *_aot("DeAOT", "swin-b", "1g4E-F0RPOx9Nd6J7tU9AE1TjsouL4oZq", "16BZEE53no8CxT-pPLDC2q1d6Xlg8mWPU"),
    Released("aot-swin-l", "AOT swin-l-w12 x3", "by the 2022 winners", "13Fq7DhQETxCRPkU53ggLSWYn4-qrPz8V", True),
]

REFERFORMER = {checkpoint.name: checkpoint for checkpoint in _REFERFORMERS}
AOT = {checkpoint.name: checkpoint for checkpoint in _AOTS}
RELEASED = REFERFORMER | AOT
