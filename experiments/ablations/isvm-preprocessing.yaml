# The ISVM paper's preprocessing, a step at a time, on frozen features.
base: isvm-paper
model:
  fine_tune: false
variants:
  colour: {data.grey: false, data.denoise: false, data.equalise: false}
  grey: {data.denoise: false, data.equalise: false}
  grey and denoised: {data.equalise: false}
  grey, denoised and equalised: {}
