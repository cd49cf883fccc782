operators: [total, fill, pairs]
kernel_metadata: {pairs: [Double]}
