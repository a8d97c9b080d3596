defaults:
  - model: cosine
  - _self_

seed: 0
points: 60
ridge: 0.1
