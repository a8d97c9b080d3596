name: search-heads
project: ablate
program: sweeps/optuna/heads.yaml
command: ['${env}', ablate, sweep, job, '${program}', '${args_json}']
method: grid
metric: {name: dev_f1, goal: maximize}
run_cap: 5
parameters:
  variant: {value: gat}
  seed: {value: 1000}
  graph:
    parameters:
      heads:
        values: [1, 2, 4, 6, 8]
