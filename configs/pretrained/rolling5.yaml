extends: [../rolling5.yaml, ../base/pretrained.yaml]
