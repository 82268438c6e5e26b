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
  note_at: [0, 430, 255, 290]
  nodes: {1: [0, 0], 2: [295, 0], 3: [295, 780], 4: [605, 0], 5: [605, 780], 6: [900, 0], 7: [1180, 0], 8: [1180, 780],
          9: [1490, 0], 10: [1490, 780], 11: [1785, 0]}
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
  note_at: [0, 430, 255, 340]
  nodes: &three_shots
         {1: [0, 0], 2: [295, 0], 3: [295, 740], 4: [590, 0], 5: [865, 0], 6: [865, 740], 7: [1160, 0], 8: [1435, 0],
          9: [1435, 740], 10: [1730, 0]}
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
  note_at: [0, 430, 255, 330]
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
  note_at: [0, 430, 255, 340]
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
  note_at: [0, 430, 255, 400]
  nodes: {1: [0, 0], 2: [295, 0, 980, 1020], 3: [1355, 0], 4: [1355, 750]}
  groups: {}
continue_footage:
  note: |
    ## Continue your footage
    **FW Import Footage** splits the video at its cuts. The script's shots then draw on its keyframes.

    It needs PySceneDetect. If that is missing, the node gives the command that installs it.

    The demo model can only draw its own world, so use a real model for real footage.
  note_at: [0, 430, 255, 320]
  nodes: {1: [0, 0], 2: [300, 0], 3: [300, 500], 4: [600, 0, 980, 1020], 5: [1660, 0]}
  groups:
    Your footage: [2, 3]
draft_and_finish:
  note: |
    ## Draft, then finish
    1. Press **Run** for small, quick drafts. The first run downloads CLIP (605 MB).
    2. **Retake** shots until you like them all.
    3. Turn on **finish** in FW Finish Film, and Run. Each shot is refined from its own draft at the final size.

    After another retake, only the shots that changed are finished again.
  note_at: [0, 430, 255, 360]
  nodes: {1: [0, 0], 4: [300, 0, 900, 1020], 5: [1365, 0], 6: [1365, 430, 380], 10: [1665, 0]}
  groups: {Draft: [1], Finish: [5, 6]}
vace:
  note: |
    ## Wan VACE
    The smallest real model, and Apache-2.0. Download the four files that ComfyUI asks for, and press **Run** for drafts. When you like every take, turn on **finish**.

    The keeper is cut out of shot 1, so open on a clear view, or wire **Load Image** into his node.

    This adapter has only run on tiny random weights.
  note_at: &note_at [1465, 630, 255, 280]
  nodes: &script_with_cast
         {1: [0, 0, 580], 2: [290, 0, 300, 250], 3: [290, 350, 300, 250], 4: [575, 0, 910, 855], 5: [1465, 0, 560],
          6: [1750, 0, 360, 275], 10: [1750, 410, 500, 275],
          11: [0, -210, null, 315], 12: [335, -210, null, 315], 13: [670, -210, null, 315], 14: [1005, -210, null, 315],
          15: [1340, -210, null, 315], 16: [1675, -210, null, 315], 17: [1005, -210, null, 315]}
  groups: {Cast: [2, 3], Models: [11, 12, 13, 17]}
h3:
  note: |
    ## MiniMax H3
    Picture and sound together. Its licence excludes some countries, so read it first. **Run** makes drafts. When you like every take, turn on **finish**.

    Its makers ask for 350 to 500 words a shot. A prompt is put into H3's six sections, unless you write those yourself.

    This adapter has only run on tiny random weights.
  note_at: *note_at
  nodes: {<<: *script_with_cast, 17: [1340, -210, null, 315]}
  groups: {Cast: [2, 3], Models: [11, 12, 13, 14, 17]}
storymem:
  note: |
    ## Wan 2.2 with StoryMem
    The public model closest to the paper. **Non-commercial.** **Run** makes drafts. When you like every take, turn on **finish**.

    Its own two LoRAs are chosen in FW Load Model. The T2V pair only makes the first shot: to do without it, give that shot an `image`. This adapter has only run on tiny random weights.
  note_at: [1465, 695, 255, 215]
  nodes: {<<: *script_with_cast, 1: [0, 0, 660], 5: [1465, 0, 640],
          17: [0, 705, null, 260], 18: [290, 705, null, 260], 19: [0, 828, null, 260], 20: [290, 828, null, 260]}
  groups: {Cast: [2, 3], Models: [11, 12, 13, 14, 15, 16]}
ltx:
  note: |
    ## LTX-2.3
    Picture and sound together. **Run** makes drafts at 768x448, where the Ingredients LoRA was trained. When you like every take, turn on **finish** for the second stage.

    No one has reported on a sheet and a past together, as in the second half of shot 3.

    This adapter has only run on tiny random weights.
  note_at: *note_at
  nodes: {<<: *script_with_cast, 1: [0, 0, 600], 5: [1465, 0, 575]}
  groups: {Cast: [2, 3], Models: [11, 12, 13, 14, 15]}
dialogue:
  note: |
    ## A dialogue short, on MiniMax H3
    `lines` gives speech to a member. Their first solo line becomes their voice in later shots. To choose one, give them a `voice` file.

    **Run** makes drafts. When you like every take, turn on **finish**. The sound stays as it is.

    H3's licence excludes some countries. This adapter has only run on tiny random weights.
  note_at: &script_note [1365, 630, 255, 280]
  nodes: &script_alone
         {1: [0, 0, 600], 4: [300, 0, 910, 1020], 5: [1365, 0, 575], 6: [1665, 0, 360, 320], 10: [1665, 410, 500, 320],
          11: [0, -210, null, 315], 12: [335, -210, null, 315], 13: [670, -210, null, 315], 14: [1005, -210, null, 315],
          15: [1340, -210, null, 315], 17: [1340, -210, null, 315], 18: [1675, -210, null, 315]}
  groups: {Models: [11, 12, 13, 14, 17]}
music_video:
  note: |
    ## A music video, on LTX-2.3
    Each shot is sampled to its slice of the `soundtrack`, and `until` ends it on a beat. Put your own song in ComfyUI's input folder and name it, or wire **Load Audio** to `soundtrack`.

    **Run** makes drafts. When you like every take, turn on **finish**.

    This adapter has only run on tiny random weights.
  note_at: *script_note
  nodes: *script_alone
  groups: {Models: [11, 12, 13, 14, 15]}
product_ad:
  note: |
    ## A product ad, on Wan 2.2
    Each shot starts from a still, and the first also ends on one. The last is footage. Put your own stills and logo in ComfyUI's input folder, and name them in the script.

    **Run** makes drafts. When you like every take, turn on **finish**.

    This adapter has only run on tiny random weights.
  note_at: *script_note
  nodes: *script_alone
  groups: {Models: [11, 12, 13, 14, 17, 18]}
music_video_demo:
  note: |
    ## A music video, on the demo model
    Press **Run**. `until` ends each shot on a beat of the `soundtrack`, and the export carries the recording.

    The demo model does not listen. In **music_video**, LTX moves to the music.
  note_at: [0, 430, 255, 300]
  nodes: &demo_script {1: [0, 0], 4: [300, 0, 900, 1020], 10: [1370, 0]}
  groups: {}
product_ad_demo:
  note: |
    ## A product ad, on the demo model
    Press **Run**. Two shots start from stills, and the last is footage.

    In **product_ad**, Wan 2.2 can also end a shot on a still.
  note_at: [0, 430, 255, 300]
  nodes: *demo_script
  groups: {}
first_frame:
  note: |
    ## A first frame from the Shot Cache
    Qwen Image Edit draws the shot's first frame from the cache's pictures, and Wan 2.2 moves it. So a model with no Shot Cache still keeps the cast.

    For the next shot, copy the middle nodes and wire the film to the Shot Cache. For a second member, split `images` with ImageFromBatch.

    This has not been run on real weights.
  note_at: [1760, 570, 280, 340]
  nodes: {1: [0, 0, 650], 2: [295, 0], 3: [295, 370, 480], 4: [580, 0], 5: [1170, 640], 6: [1470, 0], 7: [1470, 740, 170],
          10: [1760, 0, 520, 280], 11: [0, -210, null, 280], 12: [293, -210, null, 280], 13: [586, -210, null, 280],
          14: [879, -210, null, 280], 15: [1172, -210, null, 280], 16: [1465, -210, null, 280], 17: [1758, -210, null, 280],
          18: [875, 0, 230], 19: [875, 280, 200], 20: [875, 530], 21: [1170, 0], 22: [1170, 530], 23: [875, 690], 24: [875, 800]}
  groups: {Models: [11, 12, 13, 14, 15, 16, 17]}
