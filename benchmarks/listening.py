"""How well each recogniser hears people's sentences and single words, and whether it takes noise for speech."""

import csv
import re
import time
from functools import partial
from statistics import fmean

from torchaudio.functional import edit_distance

from sayseg.pipeline.cache import DiskCache
from sayseg.stages.listen import listener
from sayseg.stages.runtime import Runtime

from common import arguments, transcript, use_whole_window


def words(text):
    return re.findall(r"[a-z0-9]+", text.lower().replace("'", ""))


def main():
    parser = arguments(__doc__)
    parser.add_argument("listeners", nargs="+", choices=listener.LISTENERS)
    parser.add_argument("--sentences-only", action="store_true")
    parser.add_argument("--whole-window", action="store_true", help="encode all of Whisper's 30 s")
    options = parser.parse_args()
    if options.whole_window:
        use_whole_window()
    with (options.data / "speech/transcripts.tsv").open(encoding="utf-8") as table:
        rows = csv.DictReader(table, delimiter="\t")
        sentences = {options.data / "speech" / row["file"]: words(row["text"]) for row in rows}
    singles = {file: words(file.stem.rpartition("_")[0]) for file in sorted(options.data.glob("words/*.flac"))}
    noises = sorted(options.data.glob("noise/*/*.ogg"))
    for name in options.listeners:
        hear = partial(transcript, name, cache=DiskCache(options.cache), runtime=Runtime().resolve())
        started = time.perf_counter()
        errors = sum(edit_distance(words(hear(file)), said) for file, said in sentences.items())
        seconds = (time.perf_counter() - started) / len(sentences)
        print(
            f"{name}: {100 * errors / sum(map(len, sentences.values())):.1f}% word errors, {seconds:.1f} s a sentence"
        )
        if options.sentences_only:
            continue
        heard = {file: words(hear(file)) for file in singles}
        right = fmean(heard[file] == said for file, said in singles.items())
        print(
            f"  single words: {100 * right:.1f}% exact, {[*heard.values()].count([])} of {len(heard)} taken for noise"
        )
        print(f"  noises: {sum(bool(hear(file)) for file in noises)} of {len(noises)} taken for speech", flush=True)


if __name__ == "__main__":
    main()
