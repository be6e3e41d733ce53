# make demo [MANAGED=standin]
.PHONY: demo
demo:
	@$(MAKE) -s $(PARALLEL) all $(SIM)/libcuda.so.1 $(BUILD)/tests/cuda/demo \
	    $(if $(filter standin,$(MANAGED)),standin)
	@BUILD='$(abspath $(BUILD))' scripts/demo
