# wandb sweep experiments/sweeps/hdta.yaml
# RAILNETS_DATA=my-set wandb agent ENTITY/PROJECT/ID
program: railnets
command: ["${program}", fit, hdta, "${envvar:RAILNETS_DATA}", "${args}"]
method: bayes
metric: {name: best/fitness, goal: maximize}
run_cap: 20
parameters:
  model.learning_rate: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  model.weight_decay: {distribution: log_uniform_values, min: 0.01, max: 0.3}
  data.mosaic: {distribution: uniform, min: 0.0, max: 1.0}
  data.zoom: {distribution: uniform, min: 1.2, max: 2.5}
  data.image_size: {values: [320, 480, 640]}
