// Two machines with four GPUs each. Run the same command on both, with --node-rank 0 and 1.
// For one machine, set num_nodes to 1 and drop the address; [-1, -1] is two CPU processes.
(import 'quora.jsonnet') + {
  distributed: {
    cuda_devices: [0, 1, 2, 3],
    num_nodes: 2,
    primary_address: '127.0.0.1',  // the first machine's address
    primary_port: 29500,
  },
}
