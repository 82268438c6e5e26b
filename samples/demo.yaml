# No prompt names a colour, so the character and the landscape match across the cuts through the Shot Cache alone.
title: Three shots
seed: 7
shots:
  - prompt: Wide shot. A ball circles.
    seconds: 3
  - prompt: Close-up. The ball bobs.
    seconds: 2
  - prompt: Wide shot. The ball paces.
    seconds: 3
