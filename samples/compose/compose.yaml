# One ONVIF camera, whose events go to Mosquitto and so appear in Home Assistant. See docs/container.md.
# Put these in a file .env beside this one, and run: docker compose up --detach
#   CAMERA_HOST, CAMERA_USER, CAMERA_PASSWORD, ADMIN_PASSWORD, MQTT_PASSWORD
services:
  wsnd:
    build:
      context: ../..
      dockerfile: packaging/image/Containerfile
    hostname: wsnd
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    depends_on: [mosquitto]
    ports: ["127.0.0.1:8420:8420"] # the console, for this machine only: it has no TLS yet
    volumes: [wsnd:/var/lib/wsnd]
    environment:
      WSND_USER_ADMIN_PASSWORD: ${ADMIN_PASSWORD:?}

      # For a further camera, repeat these with another name in place of YARD.
      WSND_CAMERA_YARD_URL: http://${CAMERA_HOST:?}/onvif/device_service
      WSND_CAMERA_YARD_USER: ${CAMERA_USER:?}
      WSND_CAMERA_YARD_PASSWORD: ${CAMERA_PASSWORD:?}

      WSND_MQTT_URL: mqtt://mosquitto
      WSND_MQTT_USER: home
      WSND_MQTT_PASSWORD: ${MQTT_PASSWORD:?}
      WSND_MQTT_CAMERAS: "*"
      WSND_MQTT_HOME_ASSISTANT: "yes"

  # Give Home Assistant's MQTT integration this machine's port 1883, the user "home" and MQTT_PASSWORD.
  mosquitto:
    image: eclipse-mosquitto:2
    restart: unless-stopped
    ports: ["1883:1883"]
    volumes: [mosquitto:/mosquitto/data]
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?}
    command:
      - sh
      - -ec
      - |
        cd /mosquitto/data
        rm -f passwords
        mosquitto_passwd -b -c passwords home "$$MQTT_PASSWORD"
        chown mosquitto passwords
        printf '%s\n' 'listener 1883' "password_file $$PWD/passwords" \
          'persistence true' "persistence_location $$PWD/" >mosquitto.conf
        exec mosquitto -c mosquitto.conf

volumes:
  wsnd:
  mosquitto:
