/* What the gateway and its client must write alike: the words of a legend. */
#ifndef MC_CLIENT_DIALECT_H
#define MC_CLIENT_DIALECT_H

/* In the order of enum mc_unit and enum mc_columns. */
#define MC_UNIT_CHOICES "unknown|amplitude|power|db"
#define MC_COLUMNS_CHOICES "unknown|channels|samples|bins|centered_bins|onesided_bins"

#endif
