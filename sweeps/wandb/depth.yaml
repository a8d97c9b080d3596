name: search-depth
project: ablate
program: sweeps/optuna/depth.yaml
command: ['${env}', ablate, sweep, job, '${program}', '${args_json}']
method: grid
metric: {name: dev_f1, goal: maximize}
run_cap: 6
parameters:
  variant:
    values: [gcn, gat]
  seed: {value: 1000}
  graph:
    parameters:
      layers:
        values: [1, 2, 3]
