# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
services:
  detector:
    build: {target: gpu}
    command: [detector, --device, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
