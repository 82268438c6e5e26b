# A cast of three in three places, with six two-handers. The demo model reads only the shapes, colours, motions and
# framings, so it does not draw the places.
title: Twenty shots
seed: 3
seconds: 2
cast:
  pip: a red ball
  bo: a blue box
  kit: a yellow cone
shots:
  - Wide shot. @pip circles on a hill at dusk.
  - Close-up. @pip bobs.
  - Wide shot. @bo paces on the hill.
  - Wide shot. @pip and @bo circle.
  - Close-up. @bo bobs.
  - Close-up. @pip paces.
  - Close-up. @bo and @pip bob.

  - {prompt: Wide shot. @kit paces in a cave., new_scene: true}
  - Close-up. @kit circles.
  - Wide shot. @pip bobs in the cave.
  - Wide shot. @pip and @kit pace.
  - Close-up. @kit bobs.
  - Close-up. @pip circles.
  - Close-up. @kit and @pip bob.

  - {prompt: Wide shot. @bo circles on a beach at night., new_scene: true}
  - Close-up. @bo paces.
  - Wide shot. @bo and @kit bob on the beach.
  - Close-up. @kit paces.
  - Wide shot. @pip paces on the beach.
  - Wide shot. @pip and @bo pace.
