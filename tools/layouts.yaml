# Where each node of workflows/api/*.json sits in its UI workflow. Further numbers are its own height and width.
# A group is drawn around its nodes. A template opens fitted to three quarters of the window, so one that stays within
# 2050 by 1150 opens at 70% on a 1920 by 1080 screen.
four_modes:
  note: |
    ## The four modes
    There is no mode setting. What you wire into **FW Sample Chunk** is the mode.

    | Wired | Use |
    | --- | --- |
    | nothing | 1: first shot |
    | Temporal Cache | 2: extend it |
    | Shot Cache | 3: cut to a new shot |
    | both | 4: extend that |

    Press **Run**. The first run downloads CLIP (605 MB).
  note_at: [0, 410, 255, 290]
  nodes: {1: [0, 0], 2: [295, 0], 3: [295, 700], 4: [605, 0], 5: [605, 700], 6: [900, 0], 7: [1180, 0], 8: [1180, 700],
          9: [1490, 0], 10: [1490, 700], 11: [1785, 0]}
  groups:
    "Mode 1: no cache": [2]
    "Mode 2: temporal only": [4]
    "Mode 3: shot only": [6, 7]
    "Mode 4: full cache": [9]
three_shot_film:
  note: |
    ## A film of three shots
    Press **Run**. The first run downloads CLIP (605 MB).

    No prompt names a colour. The character stays the same because each shot retrieves keyframes from those before it.

    - **Another take:** change a seed. Only shots whose inputs changed are sampled again.
    - **Another shot:** copy the three nodes of shot 3.

    The demo model knows *ball, box, cone; circles, paces, bobs; wide, close-up*, and colours such as *red* or *blue*. Name two shapes to see both.
  note_at: [0, 410, 255, 340]
  nodes: &three_shots
         {1: [0, 0], 2: [295, 0], 3: [295, 660], 4: [590, 0], 5: [865, 0], 6: [865, 660], 7: [1160, 0], 8: [1435, 0],
          9: [1435, 660], 10: [1730, 0]}
  groups: &three_groups
    Shot 1: [2, 3]
    Shot 2: [4, 5, 6]
    Shot 3: [7, 8, 9]
concept_injection:
  note: |
    ## Concept injection
    Your own images fill the Shot Cache, and the shot shows what is in them. The paper's model takes up to three.

    Press **Run**: the prompt names no colour, and the box and the cone are the ones in the pictures.

    The demo model takes only colours from a reference, and redraws them in its own world of bright shapes on a dark ground.
  note_at: [0, 410, 255, 330]
  nodes: {1: [0, 0], 2: [300, 0], 3: [300, 370], 4: [600, 130], 5: [900, 0], 6: [1200, 0], 7: [1490, 0]}
  groups:
    References: [2, 3, 4]
    "Mode 3: shot only": [5]
extend_video:
  note: |
    ## Extend a video
    Your clip stays as the start of the shot. The first prompt carries it on, and the second changes it mid-shot, with no cut.

    To start from a picture, wire **Load Image** into the first FW Temporal Cache in place of Load Video.

    The demo model can only draw its own world, so it continues other footage as bright shapes on a dark ground.
  note_at: [0, 410, 255, 340]
  nodes: {1: [0, 0], 2: [300, 0], 3: [300, 500], 4: [610, 0], 5: [905, 130], 6: [1200, 0], 7: [1495, 0], 8: [1780, 0]}
  groups:
    Your clip or image: [2, 3]
    Carry it on: [4]
    A new prompt mid-shot: [5, 6]
script_to_film:
  note: |
    ## A script and its storyboard
    Press **Run**. The first run downloads CLIP (605 MB).

    Then, on a card:
    - **Retake**, and Run again. Only that shot and those that drew on it are sampled.
    - **Lock** a take that you like, and no edit will change it.
    - **Pin** or **Exclude** a keyframe.

    Edit the script freely. The node's **?** button has its format.
  note_at: [0, 410, 255, 400]
  nodes: {1: [0, 0], 2: [295, 0, 980, 1020], 3: [1355, 0], 4: [1355, 750]}
  groups: {}
continue_footage:
  note: |
    ## Continue your footage
    **FW Import Footage** splits the video at its cuts. The script's shots then draw on its keyframes.

    It needs PySceneDetect. If that is missing, the node gives the command that installs it.

    The demo model can only draw its own world, so use a real model for real footage.
  note_at: [0, 410, 255, 320]
  nodes: {1: [0, 0], 2: [300, 0], 3: [300, 500], 4: [600, 0, 980, 1020], 5: [1660, 0]}
  groups:
    Your footage: [2, 3]
vace:
  note: |
    ## Wan VACE
    The smallest real model, and Apache-2.0. Download the three files that ComfyUI asks for and press **Run**.

    The keeper is cut out of shot 1 for the later shots, so open on a clear view. To use your own picture, wire **Load Image** into his node.

    **Faster:** put a CausVid LoRA after the model, and choose the *few-step LoRA* recipe.

    This adapter has only run on tiny random weights.
  note_at: &note_at [1700, 580, 300, 330]
  nodes: &script_with_cast
         {1: [0, 0, 620], 2: [300, 0, 330, 280], 3: [300, 380, 330, 280], 4: [630, 0, 880, 1020], 10: [1700, 0, 530, 300],
          11: [0, -210, null, 315], 12: [335, -210, null, 315], 13: [670, -210, null, 315], 14: [1005, -210, null, 315],
          15: [1340, -210, null, 315], 16: [1675, -210, null, 315]}
  groups: {Cast: [2, 3], Models: [11, 12, 13]}
h3:
  note: |
    ## MiniMax H3
    Picture and sound together. Its licence excludes some countries, so read it first.

    Its makers ask for 350 to 500 words a shot. A prompt is put into H3's six sections, unless you write those yourself. Each card shows what the model got.

    **Faster:** put the turbo LoRA after the model, and choose the *few-step LoRA* recipe.

    This adapter has only run on tiny random weights.
  note_at: *note_at
  nodes: {<<: *script_with_cast, 1: [0, 0, 530]}
  groups: {Cast: [2, 3], Models: [11, 12, 13, 14]}
storymem:
  note: |
    ## Wan 2.2 with StoryMem
    The public model closest to the paper. **Non-commercial.**

    Choose its two LoRAs in FW Load Model, and not in a LoRA loader, which matches none of their names. The T2V pair only makes the first shot: to do without it, give that shot an `image`.

    This adapter has only run on tiny random weights.
  note_at: *note_at
  nodes: {<<: *script_with_cast, 1: [0, 0, 740]}
  groups: {Cast: [2, 3], Models: [11, 12, 13, 14, 15, 16]}
ltx:
  note: |
    ## LTX-2.3
    Picture and sound together. The cast becomes one sheet of described panels for the Ingredients LoRA, which was trained at 768x448.

    No one has reported on a sheet and a past together, as in the second half of shot 3.

    This adapter has only run on tiny random weights.
  note_at: *note_at
  nodes: {<<: *script_with_cast, 1: [0, 0, 640]}
  groups: {Cast: [2, 3], Models: [11, 12, 13, 14]}
