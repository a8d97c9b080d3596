name: search-all
project: ablate
program: sweeps/optuna/all.yaml
command: ['${env}', ablate, sweep, job, '${program}', '${args_json}']
method: bayes
metric: {name: dev_f1, goal: maximize}
run_cap: 20
parameters:
  variant: {value: gat}
  seed: {value: 1000}
  words:
    parameters:
      dim:
        values: [50, 100, 200, 300]
  graph:
    parameters:
      layers:
        values: [1, 2, 3]
      heads:
        values: [1, 2, 4, 6, 8]
early_terminate: {type: hyperband, min_iter: 5}
