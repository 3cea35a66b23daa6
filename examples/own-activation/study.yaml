task: digits
models: [smallcnn]
activations:
  - relu
  - gelu
  - {name: TeLU, formula: "x * tanh(exp(x))"}
  - {name: Soft gate, formula: "x * sigmoid(a * x + b)", a: 1.0, b: 0.0, learn: [a, b]}
  - my_activations.py:Snake
seeds: 5
