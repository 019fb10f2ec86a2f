# Deploy this after stack.yml to give each client a GPU.
version: '3.8'

services:
  client:
    command: [--device, cuda]
    deploy:
      resources:
        reservations:
          generic_resources:
            - discrete_resource_spec: {kind: GPU, value: 1}
