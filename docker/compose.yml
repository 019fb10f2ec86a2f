# One machine, with a client for each of two GPUs. For more, repeat a client and raise
# expected_clients. From the folder that holds your config and data:
#   export QUADRILLE_TOKEN=$(openssl rand -hex 16) QUADRILLE_USER=$(id -u):$(id -g)
#   QUADRILLE_CONFIG=my.yml docker compose -f docker/compose.yml up --exit-code-from master
x-client: &client
  image: ${QUADRILLE_IMAGE:-quadrille}
  command: [--device, cuda]
  environment:
    role: client
    QUADRILLE_TOKEN: ${QUADRILLE_TOKEN:?set it to a random text}
  networks:
    default: {aliases: [clients]}
  volumes: [cache:/cache]
  restart: on-failure

services:
  client-0:
    <<: *client
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ['0'], capabilities: [gpu]}]
  client-1:
    <<: *client
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ['1'], capabilities: [gpu]}]
  master:
    image: ${QUADRILLE_IMAGE:-quadrille}
    user: ${QUADRILLE_USER:?set it to your UID:GID, which will own the results}
    environment:
      role: master
      config_file: ${QUADRILLE_CONFIG:?set it to a config file in this folder, with a grid.size}
      QUADRILLE_TOKEN: ${QUADRILLE_TOKEN}
      QUADRILLE_CACHE: /work/output/cache
    command:
      - --set=launcher=
      - --set=general.distribution.discovery.name=clients
      - --set=general.distribution.discovery.expected_clients=2
    volumes:
      - {type: bind, source: '${PWD}', target: /work}

volumes:
  cache:
