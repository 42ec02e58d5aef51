"""The command behind each table of docs/results.md, as arguments of ``python -m lightning_da``."""

_SEEDS = "seed=0,1,2"
_NETWORKS = f"{_SEEDS} baseline=false"  # source_only is the baseline of them all
_DECAF6 = "+experiment=dsf_comparison backbone=decaf6"
_SURF_ROWS = "'data.preprocess=[row_sum,zscore,l2]'"

STUDIES = {
    "office31_metrics": f"-m +experiment=office31 metric=dwmd,smd,cmd {_NETWORKS}",
    "office31_networks": f"-m +experiment=office31 model=source_only,ddc,dan,rtn,dann {_NETWORKS}",
    "office31_output": "+experiment=office31 model=dwmd_output baseline=false",
    "office31_dsf": f"-m +experiment=office31 model=dsf,dsf_paper,masf {_SEEDS}",
    "office31_closed_form": "-m +experiment=office31 model=nn,tca,gfk,jda,coral,capls,spl",
    "surf": "+experiment=dsf_comparison model=nn,tca,gfk,jda,coral,capls,masf,spl,dsf_paper,dsf",
    "surf_unit_rows": f"+experiment=office_caltech10 model=nn {_SURF_ROWS}",
    "surf_narrow_spl": "+experiment=office_caltech10 model=spl model.pca_components=128",
    "decaf6_dslr": f"{_DECAF6} data.source=dslr data.target=webcam",
    "decaf6_webcam": f"{_DECAF6} data.source=webcam data.target=dslr",
    "office_caltech10_resnet50": "+experiment=dsf_comparison backbone=resnet50",
    "dsf_ablation": "+experiment=dsf_ablation",
    "dsf_sensitivity": "+experiment=dsf_sensitivity",
    "dsf_batch_size": "+experiment=dsf_batch_size",
    "dsf_optimizer": "+experiment=dsf_optimizer data.source=amazon",
    "dsf_metrics": "+experiment=dsf_metrics data.source=amazon",
    "dsf_xor": "+experiment=dsf_xor",
    "dwmd_metrics": "+experiment=dwmd_metrics",
    "dwmd_c": "+experiment=dwmd_c",
    "dwmd_beta": "+experiment=dwmd_beta",
    "dwmd_order": "+experiment=dwmd_order",
    "dwmd_layers": "+experiment=dwmd_layers",
    "dwmd_full_width": "+experiment=dwmd_full_width data.source=amazon metric=cmd,dwmd",
    "dwmd_tsne": "+experiment=dwmd_tsne",
    "multi_source_office31": "+experiment=multi_source",
    "multi_source_surf": "+experiment=multi_source data=office_caltech10",
}
