# A run that lives in the swarm, master and all. docs/clusters.md has the commands.
version: '3.8'

services:
  client:
    image: ${QUADRILLE_IMAGE:-quadrille}
    environment: {role: client}
    secrets: [quadrille_token]
    networks: [grid]
    volumes: ['cache:/cache']
    deploy:
      replicas: ${QUADRILLE_CLIENTS:-4}
      endpoint_mode: dnsrr
      restart_policy: {condition: any, delay: 1s}

  master:
    image: ${QUADRILLE_IMAGE:-quadrille}
    user: ${QUADRILLE_USER:?set it to the UID:GID that will own the results}
    environment:
      role: master
      config_file: ${QUADRILLE_CONFIG:?set it to a config file within QUADRILLE_FOLDER}
      QUADRILLE_CACHE: /work/output/cache
    # --resume starts the run the first time, and takes it up after a failure.
    command:
      - --resume=${QUADRILLE_RUN:-output/run}
      - --set=launcher=
      - --set=general.distribution.discovery.name=tasks.client
      - --set=general.distribution.discovery.expected_clients=${QUADRILLE_CLIENTS:-4}
      - --set=general.distribution.discovery.wait_seconds=${QUADRILLE_WAIT_SECONDS:-600}
    secrets: [quadrille_token]
    networks: [grid]
    volumes:
      - type: bind
        source: ${QUADRILLE_FOLDER:?set it to the folder for config, data and results}
        target: /work
    stop_grace_period: 30s # for a checkpoint
    deploy:
      endpoint_mode: dnsrr
      placement:
        constraints:
          - node.hostname == ${QUADRILLE_NODE:?set it to the node that has QUADRILLE_FOLDER}
      restart_policy: {condition: on-failure, delay: 2s, max_attempts: 5, window: 120s}

networks:
  grid: {driver: overlay}

volumes:
  cache: {name: quadrille-cache}

secrets:
  quadrille_token: {external: true}
