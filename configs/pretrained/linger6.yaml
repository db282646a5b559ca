extends: [../linger6.yaml, ../base/pretrained.yaml]
