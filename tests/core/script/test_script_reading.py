import json
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.script.formats.reading import open_script, read_script
from fw_core.script.plan import Defaults
from tools.paths import PACK

LIGHTHOUSE = """\
title: The Lighthouse
seed: 7
style: 35 mm film
cast:
  keeper: {description: an old man, images: [keeper.png]}
shots:
  - prompt: Wide shot. @keeper climbs.
    seconds: 4
  - beats:
      - {prompt: Close-up. @keeper strikes a match., seconds: 2}
      - {prompt: He lights the lamp., seconds: 3}
    take: 2
"""
prompts = st.text(
    st.characters(exclude_categories=["C", "Z"], exclude_characters="@", include_characters=" "), min_size=1
)
prompts = prompts.map(str.strip).filter(bool)


def outline(text):
    plans = read_script(text)
    return [[[(plan.prompt_of(b).text, b.seconds) for b in shot.beats] for shot in plan.shots] for plan in plans]


def shared(name):
    path = PACK.parent / "shared" / "data" / "scripts" / name
    return path if path.exists() else pytest.skip(f"{name} is not beside the pack")


def test_style_and_cast_join_every_prompt():
    first = [("35 mm film. Wide shot. an old man climbs.", 4)]
    second = [("35 mm film. Close-up. an old man strikes a match.", 2), ("35 mm film. He lights the lamp.", 3)]
    assert outline(LIGHTHOUSE) == [[first, second]]
    assert [beat.members for beat in read_script(LIGHTHOUSE)[0].shots[1].beats] == [("keeper",)] * 2


@pytest.mark.parametrize(
    "saved",
    [
        LIGHTHOUSE.replace("\n", "\r\n").encode("utf-8-sig"),
        LIGHTHOUSE.encode("utf-16"),
        LIGHTHOUSE.replace(" ", "\u00a0").encode(),
        f"```yaml\n{LIGHTHOUSE}```\n".encode(),
        f"---\n{LIGHTHOUSE}    image: null\n".encode(),
        LIGHTHOUSE.replace("shots", "Shots").replace("prompt", "PROMPT").replace(": 4", ": 4s").encode(),
        LIGHTHOUSE.replace("35 mm film", "\u201c35 mm film\u201d  # a note").replace(": 4", ": 4 # long").encode(),
        f"# A film\n\n{LIGHTHOUSE}    #seed: 3\n  #- prompt: Cut.\n".encode(),
        json.dumps(yaml.safe_load(LIGHTHOUSE), indent="\t").encode(),
    ],
)
def test_a_script_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "script.txt").write_bytes(saved)
    assert open_script(tmp_path / "script.txt", Defaults()) == read_script(LIGHTHOUSE)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("@al waves at @Alma's dog.", "a boy waves at a girl's dog."),
        ("A sign: bo@al.com, @@al, open @ 5", "A sign: bo@al.com, @al, open @ 5"),
        ("\u8001\u4eba@al\u8d70", "\u8001\u4eba" + "a boy\u8d70"),
        ("C# \U0001f98a \u201chi\u201d or \u201cbye\u201d", "C# \U0001f98a \u201chi\u201d or \u201cbye\u201d"),
        ("&co waits", "&co waits"),
        ("!bang (fog:1.2) {a|b}", "!bang (fog:1.2) {a|b}"),
    ],
)
def test_only_a_members_name_is_expanded(typed, read):
    prompt = json.dumps(typed) if ": " in typed else typed
    assert outline(f"cast: {{al: a boy, alma: a girl.}}\nshots:\n  - prompt: {prompt}") == [[[(read, 5)]]]


def test_beats_with_no_length_share_what_the_shot_leaves():
    assert outline("shots: [{seconds: 5, beats: [a, {prompt: b, seconds: 1}, c]}]") == [
        [[("a", 2), ("b", 1), ("c", 2)]]
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LIGHTHOUSE.replace("@keeper strikes", "@keper strikes"), "line 10, `shots.beats.prompt`: @keper is not in"),
        (LIGHTHOUSE.replace("@keeper c", "@keper c"), "Did you mean @keeper?"),
        (LIGHTHOUSE.replace("35 mm", "by @keeper"), "line 3, `style`: An @name works only in a shot's prompt"),
        ("shots:\n  - prompt: a\n  - prompt: ' '\n", "line 3, `shots.prompt`: The prompt is empty"),
        (
            "shots:\n  - prompt: a\n    second: 2\n",
            "line 3, `shots.second`: This key is unknown. Did you mean `seconds`",
        ),
        ("shot:\n  - a\n", "line 1, `shot`: This key is unknown. Did you mean `shots`"),
        ("shots: [{prompt: a ball, which is red}]", "put all that text in quotes"),
        ("shots:\n  - prompt: a\n    prompt: b\n", "line 3: `prompt` is given twice"),
        ("shots:\n  - prompt: Close-up: a ball\n", "line 2: mapping values are not allowed here. Put text"),
        ("shots:\n  - prompt: The #2 ball bobs\n", "line 2: YAML takes `#2 ball bobs` for a comment"),
        ("shots:\n  - Room # 5, at night\n", "line 2: YAML takes `# 5, at night` for a comment"),
        ("shots:\n  - A fan waves,\n    #1 on her cap\n", "line 3: YAML takes `#1 on her cap` for a comment"),
        ("shots:\n  - prompt\uff1a\u732b\n", "line 2: put a plain colon and a space after `prompt`"),
        ("shots:\n  - a\n  -\n  - b", "line 3, `shots.prompt`: The prompt is empty"),
        ("shots:\n  - {a|b} runs", "line 2: expected <block end>"),
        ("The Lighthouse\nshots:\n  - a", "line 1: this line has no colon"),
        ("shots:\n  - A ball.\n   - A box.\n", "line 3: this dash is indented too far"),
        ("shots:\n- A ball.\n - A box.\n- A cone.", "line 3: this dash is indented too far"),
        ("shots:\n  - prompt: A ball.\n     - A box.\n", "line 3: this dash is indented too far"),
        ("shots:\n  - prompt: A ball.\n   - prompt: A box.\n", "line 3: expected <block end>"),
        ("shoots:\n  - A ball.\n  - A box.", "line 1, `shoots`: This key is unknown. Did you mean `shots`"),
        ("title: X\nshoots: [A ball., A box.]", "line 2, `shoots`: This key is unknown. Did you mean `shots`"),
        ("shots\n  - A ball.\n  - A box.", "line 1: this line has no colon"),
        ('shots:\n  - "A ball.\n  - A box.\n  - A cone.\n', "line 2: found unexpected end of stream. Close the quote"),
        ('shots:\n  - "A ball.\n  - "A box."\n', "line 2: this quote is not closed"),
        ('shots:\n  - prompt: "A ball.\n    seconds: 2\n  - prompt: A box."\n', "line 2: this quote is not closed"),
        ("shots:\n  - {prompt: a\n  - {prompt: b}\n", "line 2: "),
        ("shots:\n  - prompt: a\n    seconds 4\n\n  - prompt: b\n", "line 3: could not find expected ':'"),
        ("shots:\n  - prompt A ball\n    seconds: 4\n", "line 2: this line has no colon"),
        ("shots:\n  - prompt A ball\n", "line 2: put a colon after `prompt`"),
        ("shots:\n  - A ball\n    seconds 4\n", "line 3: put a colon after `seconds`"),
        ("title: X\ncast\n  a: a ball\nshots: [a]", "line 2: "),
        ("A ball circles.\nA box bobs.\n", "line 2: Does a new shot start here? Put a line of ---"),
        ("a ball\na box\n", "line 2: Does a new shot start here?"),
        ("# T\nA ball circles.\n\nA box bobs.\n", "line 4: Does a new shot start here?"),
        ("A ball.\n---\n#slower\nA box.", "line 3: Is this a comment?"),
        ("Notes for Monday.\nShot 1: A ball.", "line 1: This comes before the first shot"),
        ("Shot 1:\nShot 2: A ball.", "line 1: This shot has no prompt"),
        ("shots:\n  - prompt: a\n    seconds: -1\n", "line 3, `shots.seconds`"),
        ("shots:\n  - {seconds: 3, beats: [{prompt: a, seconds: 1}]}", "`seconds` is 3, but its beats take 1"),
        ("shots:\n  - {prompt: a, beats: [b]}", "either a `prompt` or a list of `beats`"),
        ("shots:\n  - {prompt: a, id: x}\n  - {prompt: b, id: x}", "line 3, `shots.id`: An earlier shot has this id"),
        ("shots:\n  - {prompt: a, lock: ../x}", "32 hex digits"),
        ("title: X\nshots: A man runs.", "line 2, `shots`: Write this as a list"),
        ("cast: {a: a man}\nshot s:\n  - b", "Did you mean `shots`"),
        ("shots:\n  - Close-up: a man.", "put all that text in quotes"),
        ('// notes\n{"shots": ["a"]}', "no comments"),
        ("shots:\n\t- prompt: a\n", "Indent with spaces"),
        ("shots: " + "[" * 5000, "nested too deeply"),
        ('{"shots": [\n{"prompt": "a"},\n{"prompt": "b"},]}', "line 3"),
        ('{"prompts": ["a"]}\n{"prompts": ["b", " "]}', "line 2, `prompts`: The prompt is empty"),
        ('{"scenes": [{"video_prompts": ["a", "b"], "cut": [true]}]}', "1 values for 2 prompts"),
        ('{"scenes": [{"captions": ["a"], "character_dictionary": {"a": [1]}}]}', "There is no shot 1"),
        ("\nThe Lighthouse\n---\nA man climbs.", "line 2: Is this a title?"),
        (" \n---\n", "has no shots"),
    ],
)
def test_a_bad_script_names_the_line_and_the_cause(text, message):
    with pytest.raises(FilmWeaverError, match=re.escape(message)):
        read_script(text)


def test_plain_text_has_a_shot_between_each_line_of_dashes():
    text = "# Rain\n---\n[Wide] Note: me@a.b --- waits.\n\nStill #1.\n ----- \n\n---\n@b runs.\n\u2014\nEnd\n---\n"
    assert outline(text) == [[[("[Wide] Note: me@a.b --- waits.\n\nStill #1.", 5)], [("@b runs.", 5)], [("End", 5)]]]
    assert read_script(text, Defaults(seconds=3))[0].shots[0].seconds == 3
    assert read_script(text)[0].title == "Rain"


def test_the_other_json_formats_are_told_apart():
    story = {"scenes": [{"video_prompts": ["a", "b"], "cut": [True, False]}, {"video_prompts": ["c"], "cut": [True]}]}
    assert outline(json.dumps(story)) == [[[("a", 5), ("b", 5)], [("c", 5)]]]
    assert outline('{"prompts": ["a", "b"]}\n\n{"prompts": ["c"]}') == [[[("a", 10), ("b", 10)]], [[("c", 10)]]]
    scene = {"captions": ["A tall man sits.", "A lake."], "character_dictionary": {"a tall man": [0]}}
    first, _ = read_script(json.dumps({"scenes": [scene, scene]}))
    assert [shot.beats[0].members for shot in first.shots] == [("a tall man",), ()]
    assert first.shots[0].beats[0].prompt.scenery == " sits."


@pytest.mark.parametrize("name", ["storymem/cat.json", "storymem/artist.json"])
def test_storymems_own_files_have_a_shot_for_each_cut(name):
    scenes, (plan,) = json.loads(shared(name).read_bytes())["scenes"], open_script(shared(name), Defaults())
    assert len(plan.shots) == sum(sum(scene["cut"]) for scene in scenes)
    assert [b.prompt.text for shot in plan.shots for b in shot.beats] == [p for s in scenes for p in s["video_prompts"]]


def test_memflows_and_h3_multishots_own_files_open():
    films = open_script(shared("memflow/interactive_example.jsonl"), Defaults())
    assert {(len(plan.shots), len(plan.shots[0].beats)) for plan in films} == {(1, 6)}
    assert len(open_script(shared("h3-multishot/example_script.txt"), Defaults())[0].shots) == 4


@given(st.lists(prompts, min_size=1, max_size=4), st.sampled_from(["json", "block", "flow"]), st.booleans())
def test_any_prompts_survive(texts, form, keyed):
    script = {"shots": [{"prompt": text} if keyed else text for text in texts]}
    options = {"allow_unicode": True, "default_flow_style": form == "flow"}
    text = json.dumps(script, ensure_ascii=False) if form == "json" else yaml.dump(script, **options)
    (plan,) = read_script(text)
    assert [shot.beats[0].prompt.text for shot in plan.shots] == texts


@given(st.text("shotpr:-{}[]\"',\n @#|&*!?0", max_size=30), st.sampled_from(["", "shots:\n", '{"shots": ']))
def test_any_text_is_read_or_refused_in_words(text, start):
    try:
        assert all(plan.shots for plan in read_script(start + text))
    except FilmWeaverError as error:
        assert "script" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "Shot 1: A ball.\nShot 2: A box.",
        "# T\n\n## Shot 1\nA ball.\n\n## Shot 2\n\nA box.\n",
        "**Scene 1:** A ball.\n\n**Scene 2** - A box.",
        "1. A ball.\n2. A box.  # slower",
        "# T\nA ball.\n---\n# try slower\nA box. # or faster\n---\n# A cone.\n",
        "# T\n# by me\n- A ball.\n- A box.",
    ],
)
def test_headings_part_shots_and_comments_are_left_out(text):
    assert outline(text) == [[[("A ball.", 5)], [("A box.", 5)]]]


@pytest.mark.parametrize(
    "text",
    [
        "An old keeper with a white beard and a yellow oilskin coat climbs\nthe stairs of Room # 5.",
        "subject_definitions:\n- <Subject 1> is a man.\n\ndetailed_description:\nShot 1: He waves.",
    ],
)
def test_lines_that_are_plainly_one_prompt_stay_one(text):
    assert outline(text) == [[[(text, 5)]]]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (LIGHTHOUSE, [(7, 8), (9, 12)]),
        ("# T\n\nA ball.\nIt rolls.\n---\n\nA box.\n", [(3, 4), (7, 7)]),
        ("Shot 1\nA ball.\nShot 2: A box.", [(1, 2), (3, 3)]),
        ('{"scenes": [{"video_prompts": [\n"a",\n"b",\n"c"], "cut": [true, false, true]}]}', [(2, 3), (4, 4)]),
        ('{"scenes": [{"captions": [\n"a",\n"b"]}]}', [(2, 2), (3, 3)]),
        ('{"prompts": ["a"]}\n{"prompts": ["b"]}', [(2, 2)]),
    ],
)
def test_each_shot_knows_its_lines_in_every_format(text, lines):
    assert [shot.source_lines() for shot in read_script(text)[-1].shots] == lines
