extends: [../linger3.yaml, ../base/pretrained.yaml]
