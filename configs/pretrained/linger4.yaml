extends: [../linger4.yaml, ../base/pretrained.yaml]
