extends: [../rolling4.yaml, ../base/pretrained.yaml]
