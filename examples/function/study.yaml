name: forest
seeds: 3
base:
  function: forest:main
  metric: {name: accuracy, direction: max}
components:
  bagging: {options.bootstrap: true}
  random-features: {options.max_features: sqrt}
generate: leave-one-out
