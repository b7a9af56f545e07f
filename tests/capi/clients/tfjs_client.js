// A user of tfjs-node, given a SavedModel. Each piece of work runs on the binding, and on tfjs's own JavaScript kernels.
const tf = require('@tensorflow/tfjs-node');

const wave = (...shape) => tf.tensor(Array.from({length: shape.reduce((a, b) => a * b)}, (_, i) => Math.sin(i * 1.7)), shape);
const whole = (values) => tf.tensor(values, undefined, 'int32');

function train() {
  const kernelInitializer = tf.initializers.glorotUniform({seed: 1});
  const layers = [
    tf.layers.conv2d({inputShape: [6, 6, 1], filters: 2, kernelSize: 3, activation: 'relu', kernelInitializer}),
    tf.layers.maxPooling2d({poolSize: 2}),
    tf.layers.flatten(),
    tf.layers.dense({units: 3, kernelInitializer}),
  ];
  const model = tf.sequential({layers}), optimizer = tf.train.adam(0.05);
  const x = wave(4, 6, 6, 1), y = tf.oneHot(whole([0, 1, 2, 0]), 3);
  const step = () => optimizer.minimize(() => tf.losses.softmaxCrossEntropy(y, model.apply(x)), true);
  return tf.stack([step(), step(), step()]);
}

const work = {
  add: () => wave(2, 3).add(wave(3)),
  matMul: () => tf.matMul(wave(2, 3), wave(4, 3), false, true),
  batchMatMul: () => tf.matMul(wave(2, 2, 3), wave(2, 3, 2)),
  concat: () => tf.concat([wave(2, 3), wave(1, 3)]),
  split: () => tf.split(wave(4, 2), 2)[1],
  slice: () => wave(4, 3).slice([1, 1], [2, 2]),
  stridedSlice: () => tf.stridedSlice(wave(4, 3), [0, 0], [4, 3], [2, 1]),
  transpose: () => wave(2, 3).transpose(),
  pad: () => wave(2, 2).pad([[1, 0], [0, 1]]),
  tile: () => wave(2).tile([2]),
  gather: () => wave(4, 2).gather(whole([3, 0])),
  where: () => tf.where(wave(4).greater(0), wave(4), tf.onesLike(wave(4))),
  cast: () => wave(4).mul(5).toInt(),
  mean: () => wave(2, 3).mean(1),
  argMax: () => wave(3, 4).argMax(1),
  topk: () => tf.topk(wave(6), 2).values,
  cumsum: () => wave(5).cumsum(),
  softmax: () => wave(2, 3).softmax(),
  leakyRelu: () => tf.leakyRelu(wave(4), 0.3),
  conv2d: () => tf.conv2d(wave(1, 5, 5, 2), wave(3, 3, 2, 2), 2, 'same'),
  depthwise: () => tf.depthwiseConv2d(wave(1, 4, 4, 2), wave(2, 2, 2, 1), 1, 'valid'),
  avgPool: () => tf.avgPool(wave(1, 4, 4, 1), 2, 2, 'valid'),
  batchNorm: () => tf.batchNorm(wave(1, 2, 2, 2), wave(2), wave(2).abs().add(1), wave(2), wave(2)),
  resize: () => tf.image.resizeBilinear(wave(1, 2, 2, 1), [3, 3]),
  fft: () => tf.real(tf.spectral.fft(tf.complex(wave(4), wave(4)))),
  train,
};

async function main() {
  const found = {backend: tf.getBackend()};
  const model = await tf.node.loadSavedModel(process.argv[2]);
  found.savedModel = model.predict(tf.tensor([[1, 2]])).arraySync();
  model.dispose();
  found.strings = tf.tidy(() => tf.concat([tf.tensor(['short']), tf.tensor(['too long to be held in the struct'])]).arraySync());
  try {
    tf.backend().executeSingleOutput('MatMul', [], [wave(2, 3), wave(2, 3)]);
  } catch (error) {
    found.error = error.message;
  }
  for (const backend of ['tensorflow', 'cpu']) {
    await tf.setBackend(backend);
    for (const [name, run] of Object.entries(work)) (found[name] ??= []).push(tf.tidy(run).arraySync());
  }
  console.log(JSON.stringify(found));
}

main();
