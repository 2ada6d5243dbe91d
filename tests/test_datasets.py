"""Each benchmark's layout, from its download to its own score."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

import sayseg
from sayseg.stages.listen import listener
from sayseg.stages.listen.audio import RATE, read_sound
from sayseg.stages.mask import Mask

from samples import clip, save_dataset, save_davis, save_frames, save_movie, save_sound

FRAMES, RED, GREEN = clip()
NOTHING = np.zeros_like(RED)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text if isinstance(text, str) else json.dumps(text))


def run(root, masks, **options):
    """Run the data set with these masks, by ``video/id``, in a referrer's place."""
    for place, frames in masks.items():
        save_frames(f"given/{place}", frames)
    answers = sayseg.run(root, refer="given", propagate="none", out="out", **options)
    return {f"{answer.video}/{answer.query.id}": answer.query.text for answer in answers}


def test_ref_davis_as_downloaded():
    save_davis("davis")
    texts = run("davis", {f"classic-car/{n}": RED if n < 4 else GREEN for n in range(8)})
    assert [*texts.values()] == [f"{words} {k}" for words in ("red caf\xe9", "green") for k in range(4)]
    assert sayseg.score("out", "davis/DAVIS").jf == 100


def test_davis_without_sentences_has_an_expression_for_each_object():
    save_davis("davis")
    shutil.rmtree("davis/davis_text_annotations")
    save_frames("theirs/classic-car", np.uint8(2) * GREEN)
    scores = sayseg.score("theirs", "davis")
    assert (scores.protocol, scores.j, [*scores.expressions]) == ("davis-semi", 50, [("classic-car", n) for n in "12"])


@pytest.mark.parametrize("version", [1, 2])
def test_mevis_unites_its_objects_and_v2_scores_absence(version):
    save_frames("mevis/valid_u/JPEGImages/v", FRAMES)
    meant = [[7], [7, 8], [], []][: 2 * version]
    said = {str(n): {"exp": "it", "obj_id": ids, "anno_id": ids} for n, ids in enumerate(meant)}
    name = "meta_expressions_v2_release.json" if version == 2 else "meta_expressions.json"
    write(f"mevis/valid_u/{name}", {"videos": {"v": {"expressions": said, "frames": [f"{n:05d}" for n in range(6)]}}})
    red, green = ([{"size": [48, 64], "counts": Mask.encode(x, 1).counts} for x in each] for each in (RED, GREEN))
    write("mevis/valid_u/mask_dict.json", {"7": red, "8": [None, *green[1:]]})
    run("mevis", {"v/0": RED, "v/1": [RED[0], *(RED | GREEN)[1:]], "v/2": NOTHING, "v/3": RED})
    scores = sayseg.score("out", "mevis")
    expected = ("mevis-v2", 75, {"N-acc": 50, "T-acc": 100, "final": 75}) if version == 2 else ("expression", 100, {})
    assert (scores.protocol, scores.jf, scores.others) == expected


def test_avos_takes_its_videos_from_the_training_split():
    save_dataset("rvos", "train")
    write("rvos/ann/instances_test_sub.json", {"videos": [{"id": 1, "file_names": ["b/00000.jpg"]}]})
    masks = {f"b/{id_}": {5 * n: m for n, m in enumerate(each)} for id_, each in enumerate([RED, RED, GREEN])}
    assert run("rvos", masks, split="avos-test").keys() == masks.keys()
    scores = sayseg.score("out", "rvos", split="avos-test")
    assert (scores.protocol, scores.jf) == ("avos", 100)


def test_a2d_scores_the_frames_that_annotate_an_object():
    save_movie("a2d/Release/clips320H/-v.mp4", FRAMES)
    write("a2d/Release/videoset.csv", "".join(f"{v},1,0,1,48,64,6,2,{s}\n" for v, s in [("-v", 1), ("w", 0), ("x", 1)]))
    write("a2d/text_annotations/a2d_missed_videos.txt", "x\n")
    rows = 'video_id,instance_id,query\n-v,0,"red, moving"\n-v,1,green\n-v,1 (copy),green\nw,0,other\nx,0,other\n'
    write("a2d/text_annotations/a2d_annotation.txt", rows)
    (home := Path("a2d/text_annotations/a2d_annotation_with_instances/-v")).mkdir(parents=True)
    for frame, instances, masks in (2, [1, 0], [GREEN[1].T, RED[1].T]), (5, [0], RED[4].T):
        with h5py.File(home / f"{frame:05d}.h5", "w") as stored:
            stored["instance"], stored["reMask"] = np.array(instances, float), np.array(masks, np.uint8)
    assert run("a2d", {"-v/0": RED, "-v/1": NOTHING}, split="test") == {"-v/0": "red, moving", "-v/1": "green"}
    assert sayseg.score("out", "a2d", split="test").others["P@0.9"] == pytest.approx(200 / 3)


def test_jhmdb_scores_the_frames_that_have_masks_or_the_published_sample():
    save_frames("jhmdb/Rename_Images/walk/v", dict(enumerate(FRAMES, 1)))
    write("jhmdb/jhmdb_annotation.txt", "video_id,query\nv,man walking\n")
    Path("jhmdb/puppet_mask/walk/v").mkdir(parents=True)
    savemat("jhmdb/puppet_mask/walk/v/puppet_mask.mat", {"part_mask": RED[:5].transpose(1, 2, 0).astype(np.uint8)})
    assert run("jhmdb", {"v/0": dict(enumerate([NOTHING[0], *RED[1:]], 1))}) == {"v/0": "man walking"}
    assert sayseg.score("out", "jhmdb").others["mean IoU"] == 80
    write("jhmdb/jhmdb_sentences_samples_metadata.json", [["v", f"x/v/0000{n}.png", "m", 5, "q"] for n in (1, 2)])
    assert sayseg.score("out", "jhmdb").others["mean IoU"] == 50


@pytest.mark.parametrize(
    ("objects", "folder", "outcome"),
    [
        ("112", "meta_expressions/valid", ["pair 0", "pair 0", "pair 1"]),
        ([None] * 3, "meta_expressions/valid", ["pair 0", "pair 0", "pair 1"]),
        ("122", "meta_expressions/valid", "not in pairs"),
        ([None] * 3, "valid", "only Ref-YouTube-VOS"),
    ],
)
def test_pairs_are_refused_where_they_would_mix_objects(objects, folder, outcome, cli):
    save_dataset("set", videos=["a"]).unlink()
    said = {str(n): {"exp": "it", "obj_id": each} for n, each in enumerate(objects)}
    write(f"set/{folder}/meta_expressions.json", {"videos": {"a": {"expressions": said}}})
    for id_ in said:
        save_frames(f"given/a/{id_}", RED[:1])
    ran = cli("run", "set", "--refer", "given", "--propagate", "none", "--group", "pairs", "--out", "out")
    if isinstance(outcome, str):
        assert (ran.code, outcome in ran.stderr) == (2, True)
    else:
        assert [ran.query("a", id_)["target"] for id_ in said] == outcome


def test_noise_is_seeded_and_errors_name_the_users_recording(monkeypatch):
    heard = []
    monkeypatch.setattr(listener, "_listen", lambda _, recording, cache, runtime: heard.append(recording.read(cache)))
    tone = save_sound("tone.wav", 0.5 * np.sin(np.arange(RATE) / 9))
    save_sound("noise/hiss/1.wav", np.random.default_rng(0).normal(0, 0.1, 3 * RATE))
    for snr, seed in (10, 0), (10, 0), (10, 1), (30, 0):
        [answer] = sayseg.run(FRAMES, speech=tone, noise="noise", snr=snr, seed=seed)
        assert answer.error == "no speech was found in tone.wav"
    assert np.array_equal(heard[0], heard[1])
    assert not np.array_equal(heard[0], heard[2])
    likeness = [np.corrcoef(sound, read_sound(tone))[0, 1] ** 2 for sound in (heard[0], heard[3])]
    assert [10 * np.log10(share / (1 - share)) for share in likeness] == pytest.approx([10, 30], abs=0.3)
