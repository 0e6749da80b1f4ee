add_library(mc_derive STATIC derivative.c pattern.c recovery.c substitution.c)
target_link_libraries(mc_derive PUBLIC mc_base)
