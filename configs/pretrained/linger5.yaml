extends: [../linger5.yaml, ../base/pretrained.yaml]
